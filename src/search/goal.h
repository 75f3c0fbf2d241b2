/* What a search is asked for, and the plans with which it answers. */
#pragma once

#include "search/batches.h"
#include "search/trial.h"

/* A peak that stays the same over this range of batches ends the search. See also plateau.h. */
#define PLAN_FLAT_RANGE 4096
#define PLAN_DEFAULT_PATIENCE 3

enum goal {
    GOAL_MAX,
    GOAL_FASTEST,
};

struct plan_options {
    const struct batch_set *allowed;
    enum goal goal;
    uint64_t limit_bytes; /* what a trial may hold on one device: the limit less the headroom */
    uint64_t prefer;      /* zero for none; no larger size is run. Must be an allowed size. */
    unsigned patience;    /* for GOAL_FASTEST; zero for the default */
    /* For GOAL_MAX: how far above the answer, as a share of it, the size that failed may lie. */
    uint32_t within_millionths;
    bool is_curved; /* the size is not a batch, so memory may grow faster than in proportion */

    /* Hints from a similar search, for GOAL_MAX with no `prefer`. They are evidence of nothing. */
    uint64_t near;             /* zero for none; its answer. It need not be an allowed size. */
    struct trials like;        /* its trials, or none */
    uint64_t like_limit_bytes; /* its limit_bytes */
};

static inline bool goal_is_hinted(const struct plan_options *options)
{
    return options->near && !options->prefer && options->goal == GOAL_MAX;
}

enum plan_state {
    PLAN_RUN,          /* run `batch`, append the trial, and ask again */
    PLAN_FOUND,        /* `batch` is the answer, and `trial` the run of it that passed */
    PLAN_NOTHING_FITS, /* `trial`, of the smallest allowed size, ran out of memory */
    PLAN_FAILED, /* none passed; `trial` was the first rejected, or `empty`, `error` or `timeout` */
    PLAN_UNSUPPORTED, /* `trial` called something that the simulator does not model */
    PLAN_NO_MEMORY,   /* `trial` passed without allocating anything */
    PLAN_FLAT,        /* memory stayed the same from `flat_from` up to `trial` */
    PLAN_UNTIMED,     /* GOAL_FASTEST, and `trial` passed with no speed measured */
};

/* The pointers lead into the trials that were passed in. */
struct plan {
    enum plan_state state;
    uint64_t batch;
    const struct trial *trial;
    const struct trial *flat_from; /* with PLAN_FOUND too, if a much smaller size took as much */

    /* The rest is set with PLAN_FOUND. */
    uint64_t clean_batch; /* the largest size that ran and was never refused, or zero */
    /*
     * The failure that stopped the search from going higher: warn unless it is `oom`. NULL if it
     * stopped at the top of the allowed sizes, at `prefer`, or for lack of gain in speed.
     */
    const struct trial *bound;
    bool is_rough; /* sizes between `batch` and `bound` were left open, as `within` allows */
    /* Every size that passed was a multiple of this, and others were rejected; or zero. `bound` is
     * then none of those rejections. */
    uint64_t multiple_of;
    const struct trial *fastest; /* GOAL_FASTEST: the best speed; `trial` is as good within noise */
    bool noisy;       /* GOAL_FASTEST: the timings could not resolve a difference of 2% */
    bool mixed_units; /* GOAL_FASTEST: sizes whose detected step was another unit were left out */
};
