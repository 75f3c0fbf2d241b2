/* A straight line through the trials' peaks: a fixed cost, and a cost for each sample. */
#pragma once

#include "search/sample.h"

struct cost {
    bool known; /* false without two sizes that fit and a peak that rose between them */
    double fixed_bytes, sample_bytes;
    unsigned sizes;          /* that it was fitted to */
    double worst_miss_bytes; /* how far the furthest peak lies from the line */
};

/* Uses only sizes that were never refused: the others' peaks were cut short by the limit. */
struct cost cost_fit(struct samples samples);

/* The largest size for `room_bytes`, if `batch` takes `batch_bytes` and the fixed cost holds. */
double cost_scale(struct cost cost, uint64_t batch, uint64_t batch_bytes, uint64_t room_bytes);
