/* One process's use of one device: its own peak, its last failure, and what grows. */
#pragma once

#include "cli/trace/census.h"
#include "cli/trace/growth.h"
#include "cli/trace/heap.h"
#include "cli/trace/replay.h"

struct failure {
    struct census census;
    struct site *site;
    uint64_t bytes, limit_bytes;
    bool is_tensor;
    bool was_injected;
    uint64_t requests_since;
};

struct rank {
    const struct reader_process *process;
    struct reader_seat seat;
    struct level level;
    bool has_tensors, has_run_model, has_trained, is_sharded, is_replicated,
        has_expandable_segments;

    struct census peak; /* of all but PyTorch's unused cache */
    /* PyTorch catches some of its own errors, so the last that was thrown may not be `failure`. */
    struct failure thrown, failure;
    bool last_was_injected;
    bool went_on; /* after the failure */
    struct growth growth;

    /* These bound what advice can save. */
    uint64_t peak_footprint_bytes, peak_cache_bytes, peak_tensor_bytes;
    struct replay replay;
    struct heap heap;
};

/* After the item has changed the rank's level. `origin` is its site's, if it has one. */
void rank_note(struct rank *rank, const struct reader_item *item, uint64_t number,
               struct origin origin);

/* For each rank of the item's process. */
void rank_note_phase(struct rank *rank, enum trace_phase_kind phase);

/* How far a change lowers the peak of its tensors. After a failure, it is no more than the change
 * takes off what was held then. */
uint64_t rank_saving(const struct rank *rank, enum variant variant);

void rank_add_block(struct rank *rank, const struct allocation *block, struct site *site,
                    enum role role);

/* Its process has ended, so what only following it needed can go. */
void rank_end(struct rank *rank);

void rank_finish(struct rank *rank);
void rank_free(struct rank *rank);

static inline bool rank_has_failed(const struct rank *rank)
{
    return rank->failure.census.item && !rank->went_on;
}

/* The failure that it did not get past, or else its peak. */
static inline const struct census *rank_moment(const struct rank *rank)
{
    return rank_has_failed(rank) ? &rank->failure.census : &rank->peak;
}
