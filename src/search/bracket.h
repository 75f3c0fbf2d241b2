/* What the trials so far say about the edge: the sizes on either side of it. */
#pragma once

#include "search/bend.h"
#include "search/goal.h"

struct bracket {
    const struct batch_set *allowed;
    uint64_t factor;    /* rejected sizes that lack it are left out; 1 for none */
    uint64_t top;       /* the highest rank that may be run */
    uint64_t low, high; /* ranks: `low` passed, or is 0; `high` failed, or is top + 1 */
    const struct trial *passed, *failed; /* the trials of those two, or NULL */
    struct trials trusted;               /* see trials_trusted_from */
    struct trials set_aside;             /* those before them */
    struct trials all;                   /* both */
    const struct trial *ignored;         /* a failure that is left out, or NULL */

    bool is_curved, is_hinted;
    struct bend bend;
    struct trial guide; /* see guide_below */
};

struct bracket bracket_of(const struct plan_options *options, struct trials trials);

/* The same as if one failure had not been seen, except that its size is not open. */
struct bracket bracket_without(const struct plan_options *options, struct trials trials,
                               const struct trial *ignored);

/* The same among the multiples of `factor`, which every pass must have. It points to `storage`. */
struct bracket bracket_of_multiples(const struct plan_options *options, struct trials trials,
                                    uint64_t factor, struct batch_set *storage);

/* See bend.h. */
double bracket_load(const struct bracket *bracket, uint64_t batch);

/* The made-up pass to draw a line from while the real ones give none, or NULL. */
const struct trial *bracket_guide(const struct bracket *bracket);

/* The trial that set the earlier ones aside, or NULL. */
const struct trial *bracket_failed_confirmation(const struct bracket *bracket);

/* The last trial of this size if it was rejected, even one set aside; or NULL. */
const struct trial *bracket_rejection_of(const struct bracket *bracket, uint64_t batch);

/* Whether this size may be run, and its outcome is not known. */
bool bracket_is_open(const struct bracket *bracket, uint64_t batch);

/* Walks the trusted trials that no later one overrides. Start with NULL; ends with NULL. */
const struct trial *bracket_next(const struct bracket *bracket, const struct trial *previous);

/* The largest size of at most `batch` that was never refused, or NULL. */
const struct trial *bracket_clean_up_to(const struct bracket *bracket, double batch);

/* The smallest size that passed with the same peak as the largest did: often that one itself. */
const struct trial *bracket_flat_from(const struct bracket *bracket);
