/* A straight line through the trials' peaks: a fixed cost, and a cost for each sample. */
#pragma once

#include "search/trial.h"

struct cost {
    bool known; /* false without two sizes that fit and a peak that rose between them */
    double fixed_bytes, sample_bytes;
    unsigned sizes;          /* that it was fitted to */
    double worst_miss_bytes; /* how far the furthest peak lies from the line */
    double reach_batch;      /* beyond this, rounding in the slope would swamp a prediction */
};

/* Uses only sizes that were never refused: the others' peaks were cut short by the limit. */
struct cost cost_fit(struct trials trials);

/* The largest batch that the line keeps within `limit_bytes`, or zero. */
uint64_t cost_batch_within(struct cost cost, uint64_t limit_bytes);
