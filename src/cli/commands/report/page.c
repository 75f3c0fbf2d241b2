/* The report as one HTML page, which loads nothing. */
#include "cli/commands/report/flame.h"
#include "cli/commands/report/page_lines.h"
#include "cli/commands/report/report.h"
#include "cli/render/html.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SITES_SHOWN = 50,
    PROCESSES_SHOWN = 256,
};

static void write_stack(FILE *out, struct site *site)
{
    struct site_stack stack = site_stack(site);
    fputs("<details>", out);
    html_take_element(out, "summary", NULL, site_title(site));
    for (size_t i = 0; i < stack.count; i++)
        html_take_element(out, "div", NULL, site_place_text(stack.places[i]));
    fputs("</details>", out);
}

static void write_sites(FILE *out, const struct holdings *holdings, enum moment moment)
{
    const struct site_holdings **ranked = holdings_ranked(holdings, moment);
    fputs("<div class=\"wide\"><table class=\"full\">\n<tr><th>Held<th>Share<th>Count"
          "<th class=\"text\">Requested in<th class=\"word\">Call<th class=\"word\">Site\n",
          out);
    size_t count = 0;
    for (; ranked[count]; count++) {
        if (count >= SITES_SHOWN)
            continue;
        struct held held = ranked[count]->at[moment];
        fprintf(out, "<tr><td>%s<td>%.1f%%<td>%" PRIu64 "<td class=\"text\">",
                size_text(held.bytes).text,
                100 * (double)held.bytes / (double)holdings->at[moment].held.bytes, held.count);
        write_stack(out, ranked[count]->site);
        html_element(out, "td", "id", ranked[count]->site->api);
        html_element(out, "td", "id", ranked[count]->site->id_text);
    }
    fputs("</table></div>\n", out);
    if (count > SITES_SHOWN)
        fprintf(out, "<p>These are the largest %d of %zu sites.</p>\n", SITES_SHOWN, count);
    free(ranked);
}

static void write_processes(FILE *out, const struct report *report)
{
    fputs("<h2>Processes</h2>\n<div class=\"wide\"><table class=\"full\">\n<tr><th>PID<th>Peak"
          "<th>At exit<th class=\"word\">End<th class=\"word\">Host<th class=\"text\">Command\n",
          out);
    size_t count = report->reader.process_count;
    for (size_t i = 0; i < count && i < PROCESSES_SHOWN; i++) {
        const struct reader_process *process = &report->reader.processes[i];
        fprintf(out, "<tr><td>%" PRIu32 "<td>%s<td>%s<td class=\"word\">%s",
                process->stream.header.pid,
                size_text(report->holdings.processes[i].peak_bytes).text,
                size_text(report->holdings.processes[i].exit_bytes).text, report_ending(process));
        html_element(out, "td", "word", process->stream.header.host);
        html_element(out, "td", "text", process->stream.header.command);
    }
    fputs("</table></div>\n", out);
    if (count > PROCESSES_SHOWN)
        fprintf(out, "<p>These are the first %d of %zu processes.</p>\n", PROCESSES_SHOWN, count);
}

/* A line means something only if one limit covers all that is drawn. */
static uint64_t shared_limit(const struct report *report)
{
    const struct reader_process *processes = report->reader.processes;
    for (size_t i = 1; i < report->reader.process_count; i++)
        if (!*processes[i].stream.header.job ||
            strcmp(processes[i].stream.header.job, processes[0].stream.header.job) != 0)
            return 0;
    return report->device ? report->device->limit_bytes : 0;
}

void report_write_html(FILE *out, const struct report *report)
{
    const struct holdings *holdings = &report->holdings;
    bool explains = report_explains(report);
    html_begin_with_script(out, "bsguard: who held the memory", explains ? flame_script : NULL);
    fputs("<h1>Who held the memory</h1>\n", out);
    html_take_element(out, "p", NULL, report_overview(report));
    for (size_t i = 0; i < report->reader.problem_count; i++)
        html_element(out, "p", "warning", report->reader.problems[i]);
    timeline_write_svg(out, &report->timeline, &report->uses, shared_limit(report));
    if (explains)
        page_lines_write(out, &report->explanation);
    if (report->uses.has_tensors)
        fputs("<details class=\"more\"><summary>Requests to the driver, where a site is the code "
              "that made PyTorch's cache grow</summary>\n",
              out);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        html_take_element(out, "h2", NULL, report_heading(report, moment));
        if (moment == MOMENT_REFUSAL && holdings->at[moment].happened) {
            html_take_element(out, "p", NULL, report_refusal(report));
            write_stack(out, holdings->refusal.site);
        }
        if (holdings->at[moment].held.bytes) {
            struct share *sites = report_requests(report, moment);
            flame_write(out, sites, explains);
            free(sites);
            write_sites(out, holdings, moment);
        }
    }
    if (report->uses.has_tensors)
        fputs("</details>\n", out);
    write_processes(out, report);
    html_end(out);
}
