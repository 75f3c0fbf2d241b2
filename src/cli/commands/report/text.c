/* The report as text, as folded stacks and as JSON. */
#include "cli/base/output.h"
#include "cli/commands/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PROCESSES_SHOWN = 16
};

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
        if (count >= report->top_sites) {
            rest_bytes += held.bytes;
            continue;
        }
        fprintf(out, "  %10s %5.1f%%  %" PRIu64 " x %s  site=%s\n", size_text(held.bytes).text,
                100.0 * (double)held.bytes / (double)total_bytes, held.count, site->api,
                site->id_text);
        site_print_stack(out, site, "                     ", report->frames);
    }
    if (count > report->top_sites)
        fprintf(out, "  %10s %5.1f%%  at %zu more site%s; see --top\n", size_text(rest_bytes).text,
                100.0 * (double)rest_bytes / (double)total_bytes, count - report->top_sites,
                count - report->top_sites == 1 ? "" : "s");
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
        if (site->bad_frees && shown++ < report->top_sites) {
            fprintf(out, "  %" PRIu64 " x %s\n", site->bad_frees, site->site->api);
            site_print_stack(out, site->site, "    ", report->frames);
        }
    }
}

void report_write_text(FILE *out, const struct report *report)
{
    put_line(out, "", report_overview(report));
    write_processes(out, report);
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
    const struct site_holdings **ranked = holdings_ranked(&report->holdings, report->folded_moment);
    for (size_t i = 0; ranked[i]; i++) {
        struct site_stack stack = site_stack(ranked[i]->site);
        for (size_t depth = stack.count; depth--;) {
            for (const char *at = stack.places[depth]->function; *at; at++)
                fputc(*at == ';' ? ':' : *at, out);
            fputc(depth ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", ranked[i]->at[report->folded_moment].bytes);
    }
    free(ranked);
}

static json_int_t number(uint64_t value)
{
    return value > INT64_MAX ? INT64_MAX : (json_int_t)value;
}

static json_t *site_with(struct site *site, json_t *fields)
{
    json_object_update_new(fields, site_json(site));
    return fields;
}

static json_t *moment_json(const struct report *report, enum moment moment)
{
    const struct moment_holdings *at = &report->holdings.at[moment];
    if (!at->happened)
        return json_null();
    json_t *sites = json_array();
    const struct site_holdings **ranked = holdings_ranked(&report->holdings, moment);
    for (size_t i = 0; ranked[i]; i++) {
        struct held held = ranked[i]->at[moment];
        json_array_append_new(
            sites, site_with(ranked[i]->site, json_pack("{sI sI}", "bytes", number(held.bytes),
                                                        "allocations", number(held.count))));
    }
    free(ranked);
    json_t *fields =
        json_pack("{sf sI sI sI so}", "seconds", (double)at->time_ns / 1e9, "requested_bytes",
                  number(at->held.bytes), "footprint_bytes", number(at->footprint_bytes),
                  "allocations", number(at->held.count), "sites", sites);
    const struct reader_item *item = &report->holdings.refusal;
    if (moment == MOMENT_REFUSAL)
        json_object_set_new(
            fields, "request",
            site_with(item->site, json_pack("{sI ss sI ss}", "bytes", number(item->event.bytes),
                                            "cause", holdings_refusal_cause(item->type), "pid",
                                            number(item->process->stream.header.pid), "device",
                                            uuid_text(&item->seat.device->uuid).text)));
    return fields;
}

static json_t *processes_json(const struct report *report)
{
    json_t *processes = json_array();
    for (size_t i = 0; i < report->reader.process_count; i++) {
        const struct stream *stream = &report->reader.processes[i].stream;
        const struct process_holdings *held = &report->holdings.processes[i];
        json_array_append_new(
            processes,
            json_pack("{sI so so sb sb sI sI}", "pid", number(stream->header.pid), "host",
                      text_json(stream->header.host), "command", text_json(stream->header.command),
                      "exited", stream->header.exit_ns != 0, "complete",
                      !stream->damage && !stream->header.stopped_errno, "peak_bytes",
                      number(held->peak_bytes), "exit_bytes", number(held->exit_bytes)));
    }
    return processes;
}

json_t *report_json(const struct report *report)
{
    const struct holdings *all = &report->holdings;
    json_t *bad_frees = json_array();
    for (size_t i = 0; i < all->site_count; i++)
        if (all->sites[i].bad_frees)
            json_array_append_new(
                bad_frees, site_with(all->sites[i].site,
                                     json_pack("{sI}", "count", number(all->sites[i].bad_frees))));
    return json_pack("{sI sI sI sI sI so so so so so}", "events", number(all->events),
                     "allocations", number(all->grants), "refusals", number(all->refusals),
                     "injected", number(all->injected), "peak_footprint_bytes",
                     number(all->peak_footprint_bytes), "processes", processes_json(report), "peak",
                     moment_json(report, MOMENT_PEAK), "first_refusal",
                     moment_json(report, MOMENT_REFUSAL), "exit", moment_json(report, MOMENT_EXIT),
                     "bad_frees", bad_frees);
}
