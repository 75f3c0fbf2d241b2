/* What the trials so far say about the edge: the sizes on either side of it. */
#pragma once

#include "search/curve.h"
#include "search/goal.h"

struct bracket {
    const struct sizes *allowed;
    uint64_t factor;    /* rejected sizes that lack it are left out; 1 for none */
    uint64_t top;       /* the highest rank that may be run */
    uint64_t low, high; /* ranks: `low` passed, or is 0; `high` failed, or is top + 1 */
    const struct sample *passed, *failed; /* the trials of those two, or NULL */
    struct samples trusted;               /* see samples_trusted_from */
    struct samples set_aside;             /* those before them */
    struct samples all;                   /* both */
    uint64_t within_millionths;           /* as in struct plan_options, or the noise if wider */
    bool is_curved;
    struct curve curve;
};

struct bracket bracket_of(const struct plan_options *options, struct samples samples);

/* The same among the multiples of `factor`, which every pass must have. It points to `storage`. */
struct bracket bracket_of_multiples(const struct plan_options *options, struct samples samples,
                                    uint64_t factor, struct sizes *storage);

/* See curve.h. */
double bracket_linear_size(const struct bracket *bracket, uint64_t batch);

/* Whether a pass at the rank `low` and a failure at `high` would leave nothing to run between. */
bool bracket_is_narrow(const struct bracket *bracket, uint64_t low, uint64_t high);

/* `rank`, or if that is near one of the two, the furthest from it that can still end the search. */
uint64_t bracket_keep_apart(const struct bracket *bracket, uint64_t low, uint64_t high,
                            uint64_t rank);

/* The trial that set the earlier ones aside, or NULL. */
const struct sample *bracket_failed_confirmation(const struct bracket *bracket);

/* The last trial of this size if it was rejected, even one set aside; or NULL. */
const struct sample *bracket_rejection_of(const struct bracket *bracket, uint64_t batch);

/* Whether this size may be run, and its outcome is not known. */
bool bracket_is_open(const struct bracket *bracket, uint64_t batch);

/* Walks the trusted trials that no later one overrides. Start with NULL; ends with NULL. */
const struct sample *bracket_next(const struct bracket *bracket, const struct sample *previous);

/* The smallest pass with the same peak, or usage, as the largest: often that one itself. */
const struct sample *bracket_flat_from(const struct bracket *bracket, bool by_usage);
