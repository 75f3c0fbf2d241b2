#include "cli/trace/uses.h"

#include "cli/base/memory.h"

#include <stdlib.h>

struct process_uses {
    struct tensors tensors;
    struct map ranks; /* by device */
};

static struct process_uses *present_process(const struct uses *uses)
{
    return &uses->processes[uses->item->process->index];
}

/* Of the present item's process. */
static struct rank *rank_on(struct uses *uses, uint32_t device)
{
    struct rank *rank = uses->last_rank;
    if (rank && rank->process == uses->item->process && rank->seat.device->index == device)
        return rank;
    struct map_entry *entry = map_get(&present_process(uses)->ranks, device, 0);
    if (!(rank = entry->pointer)) {
        rank = entry->pointer = xcalloc(1, sizeof *rank);
        rank->process = uses->item->process;
        rank->seat = uses->item->seat;
        uses->ranks = xgrow(uses->ranks, uses->rank_count, &uses->rank_capacity, sizeof(void *));
        uses->ranks[uses->rank_count++] = rank;
    }
    return uses->last_rank = rank;
}

/* A fall is a negated change, which wraps around. */
static void add_level(struct level *level, struct level change)
{
    level->tensor_bytes += change.tensor_bytes;
    level->cache_bytes += change.cache_bytes;
    level->requested_bytes += change.requested_bytes;
    level->footprint_bytes += change.footprint_bytes;
}

static void change_level(struct uses *uses, struct rank *rank, struct level change)
{
    add_level(&rank->level, change);
    add_level(&uses->level, change);
}

static void end_block(struct uses *uses, struct rank *rank, const struct allocation *block,
                      enum role role)
{
    struct site *site = uses->sites->items[block->site];
    rank_add_block(rank, block, site, role);
    census_add(&uses->at[MOMENT_PEAK], block, site, role);
    if (rank->seat.device == uses->holdings->refusal.seat.device)
        census_add(&uses->at[MOMENT_REFUSAL], block, site, role);
    if (uses->item->type == READER_PROCESS_END)
        census_add(&uses->at[MOMENT_EXIT], block, site, role);
}

static void on_request_change(void *observer, const struct allocation *block, struct held change)
{
    struct uses *uses = observer;
    struct rank *rank = rank_on(uses, block->device);
    struct site *site = uses->sites->items[block->site];
    bool is_cache = origins_of(&uses->origins, site).is_allocator;
    change_level(uses, rank,
                 (struct level){.cache_bytes = is_cache ? change.bytes : 0,
                                .requested_bytes = change.bytes});
    if (!is_cache)
        growth_change(&rank->growth, site, change);
    if (change.count == UINT64_MAX)
        end_block(uses, rank, block, is_cache ? ROLE_CACHE : ROLE_OUTSIDE);
}

static void change_tensors(struct uses *uses, const struct tensor *tensor, struct held change)
{
    struct rank *rank = rank_on(uses, tensor->block.device);
    struct site *site = uses->sites->items[tensor->block.site];
    change_level(uses, rank, (struct level){.tensor_bytes = change.bytes});
    growth_change(&rank->growth, site, change);
}

static void end_tensor(struct uses *uses, const struct tensor *tensor)
{
    const struct allocation *block = &tensor->block;
    enum role role = tensors_role(&present_process(uses)->tensors, tensor, &uses->origins,
                                  uses->sites->items[block->site]);
    struct rank *rank = rank_on(uses, block->device);
    role = replay_remove(&rank->replay, tensor->career, role, uses->holdings->items);
    change_tensors(uses, tensor, (struct held){-block->bytes, UINT64_MAX});
    end_block(uses, rank, block, role);
    if (uses->on_tensor_end)
        uses->on_tensor_end(uses->observer, block, role);
}

/* A tensor made where another is live ends that one, whose free was missed. */
static void follow_tensor(struct uses *uses, const struct reader_item *item, struct origin origin)
{
    struct tensors *tensors = &present_process(uses)->tensors;
    struct tensor *old = tensors_take(tensors, item->event.key, item->seat.device->index);
    if (old)
        end_tensor(uses, old);
    free(old);
    if (item->type != TRACE_TENSOR_MADE)
        return;
    struct tensor *tensor = tensors_add(tensors, origin, item, uses->holdings->items);
    change_tensors(uses, tensor, (struct held){item->event.bytes, 1});
    replay_add(&rank_on(uses, tensor->block.device)->replay, tensor,
               origins_of_tensor(&uses->origins, item->site));
}

static void follow_moments(struct uses *uses, const struct reader_item *item, bool is_new_peak)
{
    struct holdings *holdings = uses->holdings;
    struct census *peak = &uses->at[MOMENT_PEAK];
    /* A cache stays at its largest for a long time. The tensors tell which moment matters. */
    if (item->type == TRACE_TENSOR_MADE && uses->level.tensor_bytes > peak->level.tensor_bytes &&
        peak->item && uses->level.requested_bytes == peak->level.requested_bytes) {
        holdings_move_peak(holdings, item->time_ns);
        is_new_peak = true;
    }
    if (is_new_peak)
        census_take(peak, holdings->items, item->time_ns, uses->level);
    if (holdings_is_refusal(item->type) && !uses->at[MOMENT_REFUSAL].item) {
        struct level level = {0};
        for (size_t i = 0; i < uses->rank_count; i++)
            if (uses->ranks[i]->seat.device == item->seat.device)
                add_level(&level, uses->ranks[i]->level);
        census_take(&uses->at[MOMENT_REFUSAL], holdings->items, item->time_ns, level);
    }
}

static void follow_event(struct uses *uses, const struct reader_item *item)
{
    struct rank *rank = rank_on(uses, item->seat.device->index);
    uint64_t peak_number = uses->holdings->peak_number;
    holdings_apply(uses->holdings, item);
    uint64_t rise_bytes = item->event.footprint_bytes - rank->level.footprint_bytes;
    change_level(uses, rank, (struct level){.footprint_bytes = rise_bytes});
    struct origin origin = item->site ? origins_of(&uses->origins, item->site) : (struct origin){0};
    if (item->type == TRACE_TENSOR_MADE || item->type == TRACE_TENSOR_FREED)
        follow_tensor(uses, item, origin);
    rank_note(rank, item, uses->holdings->items, origin);
    uses->has_tensors |= rank->has_tensors;
    uses->has_trained |= rank->has_trained;
    follow_moments(uses, item, uses->holdings->peak_number != peak_number);
}

static void end_process(struct uses *uses, const struct reader_item *item)
{
    struct process_uses *process = present_process(uses);
    struct census *at_exit = &uses->at[MOMENT_EXIT];
    at_exit->item = uses->holdings->items + 1;
    at_exit->time_ns = item->time_ns;
    for (struct map_entry *entry = NULL; (entry = map_next(&process->ranks, entry));) {
        struct rank *rank = entry->pointer;
        add_level(&at_exit->level, rank->level);
        change_level(uses, rank, (struct level){.footprint_bytes = -rank->level.footprint_bytes});
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&process->tensors.live, entry));)
        end_tensor(uses, entry->pointer);
    tensors_free(&process->tensors);
    for (struct map_entry *entry = NULL; (entry = map_next(&process->ranks, entry));)
        rank_end(entry->pointer);
    holdings_apply(uses->holdings, item);
}

static void follow_steps(struct uses *uses, const struct reader_item *item)
{
    struct process_uses *process = present_process(uses);
    holdings_apply(uses->holdings, item);
    bool is_phase = item->type == TRACE_PHASE && tensors_note_phase(&process->tensors, item->phase);
    bool is_step = item->label && strcmp(item->label, TRACE_STEP_LABEL) == 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&process->ranks, entry));) {
        struct rank *rank = entry->pointer;
        if (is_phase) {
            rank_note_phase(rank, item->phase);
            careers_note_phase(&rank->replay.careers, item->phase, uses->holdings->items);
        }
        if (is_step) {
            growth_end_step(&rank->growth, STEP_END_MARK);
            careers_note_mark(&rank->replay.careers);
        }
    }
}

void uses_init(struct uses *uses, struct holdings *holdings, const struct reader *reader)
{
    holdings_init(holdings, reader);
    holdings->on_change = on_request_change;
    holdings->observer = uses;
    *uses = (struct uses){.holdings = holdings,
                          .sites = reader->sites,
                          .processes = xcalloc(reader->process_count, sizeof *uses->processes)};
}

void uses_apply(struct uses *uses, const struct reader_item *item)
{
    uses->item = item;
    if (item->seat.device)
        follow_event(uses, item);
    else if (item->type == READER_PROCESS_END)
        end_process(uses, item);
    else
        follow_steps(uses, item);
}

void uses_finish(struct uses *uses)
{
    holdings_finish(uses->holdings);
    for (size_t i = 0; i < uses->rank_count; i++)
        rank_finish(uses->ranks[i]);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        uses->at[moment].has_tensors = uses->has_tensors;
        uses->at[moment].has_trained = uses->has_trained;
    }
}

void uses_free(struct uses *uses)
{
    if (!uses->holdings)
        return;
    for (size_t i = 0; i < uses->holdings->process_count; i++) {
        tensors_free(&uses->processes[i].tensors);
        map_free(&uses->processes[i].ranks);
    }
    for (size_t i = 0; i < uses->rank_count; i++) {
        rank_free(uses->ranks[i]);
        free(uses->ranks[i]);
    }
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        census_free(&uses->at[moment]);
    holdings_free(uses->holdings);
    origins_free(&uses->origins);
    free(uses->processes);
    free(uses->ranks);
}
