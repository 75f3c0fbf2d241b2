#include "cli/commands/report/report.h"

#include "cli/base/memory.h"
#include "cli/commands/report/perfetto.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const report_moment_names[] = {"peak", "refusal", "exit", NULL};

static bool is_chosen(const struct report *report, const struct reader_seat *seat)
{
    if (!report->by_device || !seat->device)
        return true;
    return report->ordinal >= 0
               ? seat->ordinal == report->ordinal
               : uuid_matches(&seat->device->uuid, &report->uuid, report->uuid_digits);
}

void report_read(struct report *report, FILE *perfetto)
{
    bool several_devices = false;
    uses_init(&report->uses, &report->holdings, &report->reader);
    timeline_init(&report->timeline, &report->uses);
    if (perfetto)
        perfetto_begin(perfetto, &report->reader);
    for (const struct reader_item *item; (item = reader_next(&report->reader));) {
        if (!is_chosen(report, &item->seat))
            continue;
        if (item->seat.device) {
            several_devices |= report->device && report->device != item->seat.device;
            report->device = item->seat.device;
        }
        if (perfetto && item->type == READER_PROCESS_END)
            perfetto_end_process(perfetto, &report->uses, item);
        timeline_apply(&report->timeline, &report->uses, item);
        if (perfetto)
            perfetto_add(perfetto, &report->uses, item);
    }
    uses_finish(&report->uses);
    report->explanation = explanation_make(report->uses.ranks, report->uses.rank_count);
    if (perfetto)
        perfetto_end(perfetto);
    if (several_devices)
        report->device = NULL;
}

void report_free(struct report *report)
{
    timeline_free(&report->timeline);
    explanation_free(&report->explanation);
    uses_free(&report->uses);
    reader_close(&report->reader);
    sites_free(&report->sites);
}

bool report_explains(const struct report *report)
{
    return report->explanation.focus &&
           (report->uses.has_tensors || report->sites.script_frames.count);
}

struct share *report_requests(const struct report *report, enum moment moment)
{
    const struct site_holdings **ranked = holdings_ranked(&report->holdings, moment);
    struct share *sites = xcalloc(report->holdings.site_count + 1, sizeof *sites);
    for (size_t i = 0; ranked[i]; i++)
        sites[i] = (struct share){ranked[i]->site, .bytes = ranked[i]->at[moment].bytes,
                                  .count = ranked[i]->at[moment].count};
    free(ranked);
    return sites;
}

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

char *report_overview(const struct report *report)
{
    const struct holdings *all = &report->holdings;
    return xasprintf("%zu process%s over %s: %" PRIu64 " allocation%s, %" PRIu64
                     " refused, %" PRIu64 " failed by a rule; highest footprint %s",
                     all->process_count, plural(all->process_count, "es"),
                     duration_text(report->reader.now_ns).text, all->grants,
                     plural(all->grants, "s"), all->refusals, all->injected,
                     size_text(all->peak_footprint_bytes).text);
}

char *report_heading(const struct report *report, enum moment moment)
{
    static const char *const titles[] = {"At the peak", "At the first refusal"};
    const struct moment_holdings *at = &report->holdings.at[moment];
    if (!at->happened)
        return xstrdup(moment == MOMENT_PEAK ? "Nothing was allocated" : "No request was refused");
    if (moment == MOMENT_EXIT && !at->held.count)
        return xstrdup("At exit everything had been freed");
    if (moment == MOMENT_EXIT)
        return xasprintf("At exit: %s in %" PRIu64 " allocation%s", size_text(at->held.bytes).text,
                         at->held.count, plural(at->held.count, "s"));
    return xasprintf("%s (%.3f s): %s in %" PRIu64 " allocation%s, footprint %s", titles[moment],
                     (double)at->time_ns / 1e9, size_text(at->held.bytes).text, at->held.count,
                     plural(at->held.count, "s"), size_text(at->footprint_bytes).text);
}

char *report_refusal(const struct report *report)
{
    const struct reader_item *item = &report->holdings.refusal;
    bool by_limit = item->type == TRACE_REFUSED;
    return xasprintf("Process %" PRIu32 " asked %s for %s on device %d, and %s%s (site=%s)",
                     item->process->stream.header.pid, item->site->api,
                     size_text(item->event.bytes).text, item->seat.ordinal,
                     by_limit                       ? "met the limit of "
                     : item->type == TRACE_INJECTED ? "a fault rule failed it"
                                                    : "the driver refused",
                     by_limit ? size_text(item->seat.limit_bytes).text : "", item->site->id_text);
}

const char *report_ending(const struct reader_process *process)
{
    const struct trace_header *header = &process->stream.header;
    return header->exit_ns   ? "exited"
           : header->gone_ns ? "killed or ended abruptly"
                             : "killed, ended abruptly or still running";
}
