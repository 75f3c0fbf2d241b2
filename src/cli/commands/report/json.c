/* The report as JSON. */
#include "cli/base/text.h"
#include "cli/commands/report/report.h"

#include <stdlib.h>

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
            sites,
            site_with(ranked[i]->site, json_pack("{sI sI}", "bytes", text_json_number(held.bytes),
                                                 "allocations", text_json_number(held.count))));
    }
    free(ranked);
    json_t *fields = json_pack("{sf sI sI sI so}", "seconds", (double)at->time_ns / 1e9,
                               "requested_bytes", text_json_number(at->held.bytes),
                               "footprint_bytes", text_json_number(at->footprint_bytes),
                               "allocations", text_json_number(at->held.count), "sites", sites);
    explanation_add_census_json(fields, &report->uses.at[moment]);
    const struct reader_item *item = &report->holdings.refusal;
    if (moment == MOMENT_REFUSAL)
        json_object_set_new(
            fields, "request",
            site_with(item->site,
                      json_pack("{sI ss sI ss}", "bytes", text_json_number(item->event.bytes),
                                "cause", holdings_refusal_cause(item->type), "pid",
                                text_json_number(item->process->stream.header.pid), "device",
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
            json_pack("{sI so so sb sb sI sI}", "pid", text_json_number(stream->header.pid), "host",
                      text_json(stream->header.host), "command", text_json(stream->header.command),
                      "exited", stream->header.exit_ns != 0, "complete",
                      !stream->damage && !stream->header.stopped_errno, "peak_bytes",
                      text_json_number(held->peak_bytes), "exit_bytes",
                      text_json_number(held->exit_bytes)));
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
                bad_frees,
                site_with(all->sites[i].site,
                          json_pack("{sI}", "count", text_json_number(all->sites[i].bad_frees))));
    json_t *fields = json_pack(
        "{sI sI sI sI sI so so so so so}", "events", text_json_number(all->events), "allocations",
        text_json_number(all->grants), "refusals", text_json_number(all->refusals), "injected",
        text_json_number(all->injected), "peak_footprint_bytes",
        text_json_number(all->peak_footprint_bytes), "processes", processes_json(report), "peak",
        moment_json(report, MOMENT_PEAK), "first_refusal", moment_json(report, MOMENT_REFUSAL),
        "exit", moment_json(report, MOMENT_EXIT), "bad_frees", bad_frees);
    json_object_update_new(fields, explanation_json(&report->explanation));
    return fields;
}
