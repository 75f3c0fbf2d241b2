/* The batch sizes that a search may run, numbered from 1 in rising order. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stdint.h>

#define BATCH_MAX ((uint64_t)1 << 30)
/* No number up to BATCH_MAX has more divisors. */
#define BATCH_MAX_DIVISORS 1344

/* --min-batch, --max-batch, --multiple-of and --divides. Zero means "not given". */
struct batch_rules {
    uint64_t min, max, multiple_of, divides;
};

struct sizes {
    uint64_t count;
    bool capped;            /* the user set the top, by --max-batch or --divides */
    uint64_t first, stride; /* a stride of zero means that the sizes are in `listed` */
    uint32_t listed[BATCH_MAX_DIVISORS];
};

/* Fails, naming the flags, if a value is over BATCH_MAX or no size obeys all the rules. */
int sizes_init(struct sizes *set, struct batch_rules rules, struct error *error);

/* The size of this rank, from 1 to set->count. */
uint64_t sizes_at(const struct sizes *set, uint64_t rank);

/* How many allowed sizes are at most `batch`: its own rank, if it is allowed. */
uint64_t sizes_rank(const struct sizes *set, uint64_t batch);

/* The same for a size that was worked out, and may be out of range. */
uint64_t sizes_rank_near(const struct sizes *set, double batch);

bool sizes_allow(const struct sizes *set, uint64_t batch);

/* The sizes of `set` that are multiples of `factor`. There may be none. */
void sizes_multiples(struct sizes *multiples, const struct sizes *set, uint64_t factor);

/* The first allowed multiple of `factor` that is larger than `batch`, or zero. */
uint64_t sizes_multiple_above(const struct sizes *set, uint64_t batch, uint64_t factor);

/* The greatest one. Every number is a factor of zero. */
uint64_t sizes_common_factor(uint64_t a, uint64_t b);
