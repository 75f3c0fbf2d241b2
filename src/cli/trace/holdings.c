#include "cli/trace/holdings.h"

#include "cli/base/memory.h"
#include "common/hash.h"

#include <stdlib.h>

void holdings_init(struct holdings *holdings, const struct reader *reader)
{
    *holdings = (struct holdings){
        .processes = xcalloc(reader->process_count, sizeof *holdings->processes),
        .process_count = reader->process_count,
    };
}

static struct site_holdings *meet(struct holdings *holdings, struct site *site)
{
    holdings->sites =
        xreach(holdings->sites, &holdings->site_count, site->index, sizeof *holdings->sites);
    holdings->sites[site->index].site = site;
    return &holdings->sites[site->index];
}

/* A new peak copies nothing. A site that has not changed since then still holds what it held. */
static void catch_up(const struct holdings *holdings, struct site_holdings *site)
{
    if (site->peak_number != holdings->peak_number) {
        site->at[MOMENT_PEAK] = site->now;
        site->peak_number = holdings->peak_number;
    }
}

static void add_to(struct held *held, struct held change)
{
    held->bytes += change.bytes;
    held->count += change.count;
}

/* A release is a negated change, which wraps around. */
static void change(struct holdings *holdings, struct process_holdings *process,
                   const struct allocation *allocation, struct held amount)
{
    struct site_holdings *site = &holdings->sites[allocation->site];
    catch_up(holdings, site);
    add_to(&site->now, amount);
    add_to(&holdings->now, amount);
    process->requested_bytes += amount.bytes;
    map_get(&process->requested, allocation->device, 0)->value += amount.bytes;
    if (holdings->on_change)
        holdings->on_change(holdings->observer, allocation, amount);
}

static void release(struct holdings *holdings, struct process_holdings *process,
                    struct allocation *allocation)
{
    change(holdings, process, allocation, (struct held){-allocation->bytes, UINT64_MAX});
    free(allocation);
}

void holdings_move_peak(struct holdings *holdings, uint64_t time_ns)
{
    holdings->peak_number++;
    holdings->at[MOMENT_PEAK] =
        (struct moment_holdings){true, time_ns, holdings->now, holdings->footprint_bytes};
}

static void grant(struct holdings *holdings, struct process_holdings *process,
                  const struct reader_item *item)
{
    const struct trace_event *event = &item->event;
    bool is_graph = event->space == TRACE_SPACE_GRAPH;
    meet(holdings, item->site)->grants++;
    holdings->grants++;
    if (is_graph && !event->bytes)
        return;
    struct map_entry *entry = is_graph ? map_get(&process->graphs, event->key, item->site->index)
                                       : map_get(&process->live, event->key, event->space);
    /* The driver has reused the key, so it was freed, and another thread has yet to say so. */
    if (entry->pointer && !is_graph) {
        const struct allocation *older = entry->pointer;
        map_get(&process->overtaken, hash_add(event->key, older->bytes), event->space)->value++;
        release(holdings, process, entry->pointer);
        entry->pointer = NULL;
    }
    struct held amount = {event->bytes, !entry->pointer};
    struct allocation *allocation = entry->pointer;
    if (!allocation) {
        entry->pointer = allocation = xcalloc(1, sizeof *allocation);
        *allocation =
            (struct allocation){0, holdings->items, item->site->index, item->seat.device->index};
    }
    allocation->bytes += event->bytes;
    change(holdings, process, allocation, amount);

    if (process->requested_bytes > process->peak_bytes)
        process->peak_bytes = process->requested_bytes;
    if (holdings->now.bytes > holdings->at[MOMENT_PEAK].held.bytes)
        holdings_move_peak(holdings, item->time_ns);
}

static void free_graph(struct holdings *holdings, struct process_holdings *process, uint64_t key)
{
    struct map kept = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&process->graphs, entry));) {
        if (entry->key == key)
            release(holdings, process, entry->pointer);
        else
            map_get(&kept, entry->key, entry->kind)->pointer = entry->pointer;
    }
    map_free(&process->graphs);
    process->graphs = kept;
}

static void free_one(struct holdings *holdings, struct process_holdings *process,
                     const struct trace_event *event)
{
    /* The newer allocation may be freed first, so the size tells which this is. */
    struct map_entry *entry =
        map_find(&process->overtaken, hash_add(event->key, event->bytes), event->space);
    if (entry) {
        if (!--entry->value)
            map_remove(&process->overtaken, entry);
    } else if ((entry = map_find(&process->live, event->key, event->space))) {
        release(holdings, process, entry->pointer);
        map_remove(&process->live, entry);
    }
}

static void count_at(struct holdings *holdings, enum moment moment, const struct map *allocations,
                     const struct reader_device *only)
{
    for (struct map_entry *entry = NULL; (entry = map_next(allocations, entry));) {
        const struct allocation *allocation = entry->pointer;
        if (!only || allocation->device == only->index) {
            struct held held = {allocation->bytes, 1};
            add_to(&holdings->sites[allocation->site].at[moment], held);
            add_to(&holdings->at[moment].held, held);
        }
    }
}

/* Adds what a process holds now to a moment. */
static void count_process(struct holdings *holdings, enum moment moment,
                          const struct process_holdings *process, const struct reader_device *only)
{
    count_at(holdings, moment, &process->live, only);
    count_at(holdings, moment, &process->graphs, only);
    for (struct map_entry *entry = NULL; (entry = map_next(&process->footprints, entry));)
        if (!only || entry->key == only->index)
            holdings->at[moment].footprint_bytes += entry->value;
}

static void refuse(struct holdings *holdings, const struct reader_item *item)
{
    meet(holdings, item->site);
    *(item->type == TRACE_INJECTED ? &holdings->injected : &holdings->refusals) += 1;
    if (holdings->at[MOMENT_REFUSAL].happened)
        return;
    holdings->at[MOMENT_REFUSAL] =
        (struct moment_holdings){.happened = true, .time_ns = item->time_ns};
    holdings->refusal = *item;
    for (size_t i = 0; i < holdings->process_count; i++)
        count_process(holdings, MOMENT_REFUSAL, &holdings->processes[i], item->seat.device);
}

static void release_all(struct holdings *holdings, struct process_holdings *process)
{
    struct map *maps[] = {&process->live, &process->graphs};
    for (size_t i = 0; i < 2; i++) {
        for (struct map_entry *entry = NULL; (entry = map_next(maps[i], entry));)
            release(holdings, process, entry->pointer);
        map_free(maps[i]);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&process->footprints, entry));)
        holdings->footprint_bytes -= entry->value;
    map_free(&process->footprints);
    map_free(&process->requested);
    map_free(&process->overtaken);
}

static void follow_footprint(struct holdings *holdings, struct process_holdings *process,
                             const struct reader_item *item)
{
    struct map_entry *entry = map_get(&process->footprints, item->seat.device->index, 0);
    holdings->footprint_bytes += item->event.footprint_bytes - entry->value;
    entry->value = item->event.footprint_bytes;
    entry->pointer = item->seat.device;
    if (holdings->footprint_bytes > holdings->peak_footprint_bytes)
        holdings->peak_footprint_bytes = holdings->footprint_bytes;
}

void holdings_apply(struct holdings *holdings, const struct reader_item *item)
{
    struct process_holdings *process = &holdings->processes[item->process->index];
    holdings->items++;
    holdings->events += item->type != READER_PROCESS_END && item->type != TRACE_PHASE &&
                        !trace_is_tensor(item->type);
    if (item->seat.device)
        follow_footprint(holdings, process, item);
    if (item->type == TRACE_GRANTED && item->seat.device) {
        grant(holdings, process, item);
    } else if (item->type == TRACE_FREED && item->event.space == TRACE_SPACE_GRAPH) {
        free_graph(holdings, process, item->event.key);
    } else if (item->type == TRACE_FREED) {
        free_one(holdings, process, &item->event);
    } else if (holdings_is_refusal(item->type)) {
        refuse(holdings, item);
    } else if (item->type == TRACE_BAD_FREE) {
        meet(holdings, item->site)->bad_frees++;
        holdings->bad_frees++;
    } else if (item->type == READER_PROCESS_END) {
        holdings->at[MOMENT_EXIT].happened = true;
        holdings->at[MOMENT_EXIT].time_ns = item->time_ns;
        process->exit_bytes = process->requested_bytes;
        count_process(holdings, MOMENT_EXIT, process, NULL);
        release_all(holdings, process);
    }
}

void holdings_finish(struct holdings *holdings)
{
    for (size_t i = 0; i < holdings->site_count; i++)
        catch_up(holdings, &holdings->sites[i]);
}

void holdings_free(struct holdings *holdings)
{
    holdings->on_change = NULL;
    for (size_t i = 0; i < holdings->process_count; i++)
        release_all(holdings, &holdings->processes[i]);
    free(holdings->processes);
    free(holdings->sites);
}

struct site_holdings holdings_of(const struct holdings *holdings, const struct site *site)
{
    return site->index < holdings->site_count ? holdings->sites[site->index]
                                              : (struct site_holdings){0};
}

static int largest_first(const void *left, const void *right, void *context)
{
    const struct site_holdings *a = *(void *const *)left, *b = *(void *const *)right;
    enum moment moment = *(enum moment *)context;
    if (a->at[moment].bytes != b->at[moment].bytes)
        return a->at[moment].bytes > b->at[moment].bytes ? -1 : 1;
    return (a > b) - (a < b);
}

const struct site_holdings **holdings_ranked(const struct holdings *holdings, enum moment moment)
{
    const struct site_holdings **ranked = xcalloc(holdings->site_count + 1, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < holdings->site_count; i++)
        if (holdings->sites[i].at[moment].bytes)
            ranked[count++] = &holdings->sites[i];
    qsort_r(ranked, count, sizeof(void *), largest_first, &moment);
    return ranked;
}
