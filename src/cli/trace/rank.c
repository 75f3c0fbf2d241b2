#include "cli/trace/rank.h"

#include "common/size.h"

#include <sys/param.h>

enum {
    HANDLER_TENSORS = 100, /* a program that makes more after an error is doing more than ending */
};

static uint64_t used_bytes(const struct rank *rank, struct level level)
{
    return level.requested_bytes + (rank->has_tensors ? level.tensor_bytes - level.cache_bytes : 0);
}

static void note_failure(struct rank *rank, struct failure *failure, const struct reader_item *item,
                         uint64_t number)
{
    census_take(&failure->census, number, item->time_ns, rank->level);
    failure->site = item->site;
    failure->bytes = item->event.bytes;
    failure->limit_bytes = item->seat.limit_bytes;
    failure->is_tensor = trace_is_tensor(item->type);
    failure->was_injected = rank->last_was_injected;
}

static void raise_peaks(struct rank *rank, const struct reader_item *item, uint64_t number)
{
    struct level level = rank->level;
    /* Of equal peaks the last is kept, since the first step's cache has yet to settle. */
    if (used_bytes(rank, level) >= used_bytes(rank, rank->peak.level))
        census_take(&rank->peak, number, item->time_ns, level);
    rank->peak_cache_bytes = MAX(rank->peak_cache_bytes, level.cache_bytes);
    rank->peak_tensor_bytes = MAX(rank->peak_tensor_bytes, level.tensor_bytes);
}

void rank_note(struct rank *rank, const struct reader_item *item, uint64_t number,
               struct origin origin)
{
    rank->seat = item->seat;
    rank->has_tensors |= trace_is_tensor(item->type);
    rank->has_trained |= (item->event.doing & TRACE_IN_BACKWARD) != 0;
    rank->has_run_model |= rank->has_trained || origin.kind == ORIGIN_FORWARD;
    rank->is_sharded |= origin.is_sharded;
    rank->is_replicated |= origin.kind == ORIGIN_BUCKETS;
    rank->peak_footprint_bytes = MAX(rank->peak_footprint_bytes, rank->level.footprint_bytes);
    if (item->type == TRACE_GRANTED || item->type == TRACE_TENSOR_MADE) {
        rank->has_expandable_segments |=
            origin.is_allocator && strcmp(item->site->api, "cuMemCreate") == 0;
        rank->went_on |=
            !rank->failure.is_tensor || ++rank->failure.requests_since > HANDLER_TENSORS;
        rank->last_was_injected = false;
        raise_peaks(rank, item, number);
    } else if (item->type == TRACE_TENSOR_REFUSED) {
        note_failure(rank, &rank->thrown, item, number);
    } else if (holdings_is_refusal(item->type)) {
        rank->last_was_injected = item->type == TRACE_INJECTED;
        /* PyTorch's allocator empties its cache and tries again, and tells us if that fails. */
        if (!origin.is_allocator || !rank->has_tensors) {
            note_failure(rank, &rank->failure, item, number);
            replay_note_failure(&rank->replay, number);
            rank->went_on = false;
        }
    }
    if (!rank->has_expandable_segments)
        heap_note(&rank->heap, item, origin.is_allocator);
}

void rank_note_phase(struct rank *rank, enum trace_phase_kind phase)
{
    if (phase == TRACE_OOM_RAISED && rank->thrown.census.item) {
        census_free(&rank->failure.census);
        rank->failure = rank->thrown;
        replay_note_failure(&rank->replay, rank->failure.census.item);
        rank->thrown = (struct failure){0};
        rank->went_on = false;
    } else if (phase == TRACE_PASS_ENDED) {
        census_free(&rank->thrown.census);
        rank->thrown = (struct failure){0};
        rank->went_on = true;
        growth_end_step(&rank->growth, STEP_END_PASS);
    } else if (phase == TRACE_STEP_ENDED) {
        growth_end_step(&rank->growth, STEP_END_OPTIMIZER);
    }
}

uint64_t rank_saving(const struct rank *rank, enum variant variant)
{
    uint64_t changed_bytes = replay_peak(&rank->replay, variant);
    if (!rank_has_failed(rank))
        return excess(rank->peak_tensor_bytes, changed_bytes);
    uint64_t wanted_bytes = rank->failure.census.level.tensor_bytes + rank->failure.bytes;
    return MIN(replay_saving_at_failure(&rank->replay, variant),
               excess(MAX(rank->peak_tensor_bytes, wanted_bytes), changed_bytes));
}

void rank_add_block(struct rank *rank, const struct allocation *block, struct site *site,
                    enum role role)
{
    census_add(&rank->peak, block, site, role);
    census_add(&rank->thrown.census, block, site, role);
    census_add(&rank->failure.census, block, site, role);
}

void rank_end(struct rank *rank)
{
    replay_finish(&rank->replay);
    heap_free(&rank->heap);
}

void rank_finish(struct rank *rank)
{
    rank->peak.has_tensors = rank->failure.census.has_tensors = rank->has_tensors;
    rank->peak.has_trained = rank->failure.census.has_trained = rank->has_trained;
}

void rank_free(struct rank *rank)
{
    census_free(&rank->peak);
    census_free(&rank->thrown.census);
    census_free(&rank->failure.census);
    growth_free(&rank->growth);
    rank_end(rank);
}
