/* The report as text and as folded stacks. */
#include "cli/commands/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PROCESSES_SHOWN = 16,
    SITES_SHOWN = 10,
    SITES_AFTER_LINES = 2,
};

/* After the lines, the sites are there for their IDs, and must not push those off the screen. */
static uint64_t most_sites(const struct report *report)
{
    return report->top_sites ?: report_explains(report) ? SITES_AFTER_LINES : SITES_SHOWN;
}

static void put_line(FILE *out, const char *before, char *sentence)
{
    fprintf(out, "%s%s\n", before, sentence);
    free(sentence);
}

static void write_sites(FILE *out, const struct report *report, enum moment moment)
{
    const struct site_holdings **ranked = holdings_ranked(&report->holdings, moment);
    uint64_t total_bytes = report->holdings.at[moment].held.bytes, rest_bytes = 0;
    size_t count = 0;
    for (; ranked[count]; count++) {
        struct held held = ranked[count]->at[moment];
        struct site *site = ranked[count]->site;
        if (count >= most_sites(report)) {
            rest_bytes += held.bytes;
            continue;
        }
        fprintf(out, "  %10s %5.1f%%  %" PRIu64 " x %s  site=%s\n", size_text(held.bytes).text,
                100.0 * (double)held.bytes / (double)total_bytes, held.count, site->api,
                site->id_text);
        site_print_stack(out, site, "                     ", report->frames);
    }
    if (count > most_sites(report))
        fprintf(out, "  %10s %5.1f%%  at %zu more site%s; see --top\n", size_text(rest_bytes).text,
                100.0 * (double)rest_bytes / (double)total_bytes, count - most_sites(report),
                count - most_sites(report) == 1 ? "" : "s");
    free(ranked);
}

static void write_processes(FILE *out, const struct report *report)
{
    size_t count = report->reader.process_count;
    for (size_t i = 0; i < count && i < PROCESSES_SHOWN; i++) {
        const struct reader_process *process = &report->reader.processes[i];
        fprintf(out, "  PID %" PRIu32 ": peak %s, %s: %.60s\n", process->stream.header.pid,
                size_text(report->holdings.processes[i].peak_bytes).text, report_ending(process),
                process->stream.header.command);
    }
    if (count > PROCESSES_SHOWN)
        fprintf(out, "  and %zu more; --json lists them all\n", count - PROCESSES_SHOWN);
}

static void write_bad_frees(FILE *out, const struct report *report)
{
    fputs("\nFrees that the driver rejected, as it does a second free:\n", out);
    for (size_t i = 0, shown = 0; i < report->holdings.site_count; i++) {
        const struct site_holdings *site = &report->holdings.sites[i];
        if (site->bad_frees && shown++ < most_sites(report)) {
            fprintf(out, "  %" PRIu64 " x %s\n", site->bad_frees, site->site->api);
            site_print_stack(out, site->site, "    ", report->frames);
        }
    }
}

void report_write_text(FILE *out, const struct report *report)
{
    if (report_explains(report)) {
        explanation_write(out, &report->explanation, report->top_sites ?: SITES_SHOWN);
        fprintf(out, "\nThe rest is about requests to the driver%s.\n",
                report->uses.has_tensors
                    ? ", where a site is the code that made PyTorch's cache grow"
                    : "");
    }
    put_line(out, "", report_overview(report));
    write_processes(out, report);
    if (!report_explains(report))
        explanation_write_growth(out, &report->explanation, most_sites(report));
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        put_line(out, "\n", report_heading(report, moment));
        if (moment == MOMENT_REFUSAL && report->holdings.at[moment].happened) {
            put_line(out, "  ", report_refusal(report));
            site_print_stack(out, report->holdings.refusal.site, "    ", report->frames);
        }
        write_sites(out, report, moment);
    }
    if (report->holdings.bad_frees)
        write_bad_frees(out, report);
}

void report_write_folded(FILE *out, const struct report *report)
{
    struct share *sites = report->uses.has_tensors
                              ? census_sites(&report->uses.at[report->folded_moment])
                              : report_requests(report, report->folded_moment);
    for (const struct share *site = sites; site->site; site++) {
        struct site_stack stack = site_stack(site->site);
        for (size_t depth = stack.count; depth--;) {
            for (const char *at = place_name(stack.places[depth]); *at; at++)
                fputc(*at == ';' ? ':' : *at, out);
            fputc(depth ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", site->bytes);
    }
    free(sites);
}
