/* What a search is asked for, and the plans with which it answers. */
#pragma once

#include "search/sample.h"
#include "search/sizes.h"

/* A peak that stays the same over this range of batches ends the search. See also plateau.h. */
#define PLAN_FLAT_RANGE 4096
#define PLAN_DEFAULT_PATIENCE 3
#define MILLION 1000000

enum goal {
    GOAL_MAX,
    GOAL_FASTEST,
};

/* --steps and --confirm-steps. */
struct confirm_options {
    uint64_t steps, confirm_steps;
    bool to_the_end; /* the confirming run is not stopped at all */
    bool goes_on;    /* it goes on past its steps, within a budget */
    bool zeros_only; /* the program does not work with bytes read as ones */
};

/* A like search whose answer was bounded by memory. All zero is none. It is evidence of nothing. */
struct seed {
    uint64_t batch, limit_bytes;
    struct samples samples;
    bool same_program; /* it differs in its card alone */
};

struct plan_options {
    const struct sizes *allowed;
    enum goal goal;
    uint64_t limit_bytes; /* what a trial may hold on one device: the limit less the headroom */
    uint64_t prefer;      /* zero for none; no larger size is run. Must be an allowed size. */
    unsigned patience;    /* for GOAL_FASTEST; zero for the default */
    /* For GOAL_MAX: how far above the answer, as a share of it, the size that failed may lie. */
    uint32_t within_millionths;
    bool wants_edge; /* and no remedy */
    bool is_curved;  /* the size is not a batch, so memory may grow faster than in proportion */
    struct seed seed;
    struct confirm_options confirm;
};

enum plan_state {
    PLAN_RUN,          /* run `batch`, append its sample, and ask again */
    PLAN_FOUND,        /* `batch` is the answer, and `sample` the run of it that passed */
    PLAN_NOTHING_FITS, /* `sample`, of the smallest allowed size, ran out of memory */
    PLAN_FAILED, /* none passed; `sample` was the first rejected, or `empty`, `error` or `timeout`
                  */
    PLAN_UNSUPPORTED, /* `sample` called something that the simulator does not model */
    PLAN_NO_MEMORY,   /* `sample` passed without allocating anything */
    PLAN_FLAT,        /* memory stayed the same from `flat_from` up to `sample` */
    PLAN_UNTIMED,     /* GOAL_FASTEST, and `sample` passed with no speed measured */
};

/* The pointers lead into the samples that were passed in. */
struct plan {
    enum plan_state state;
    uint64_t batch;
    const struct sample *sample;
    const struct sample *flat_from; /* with PLAN_FOUND too, if a much smaller size took as much */
    const struct sample *alike;     /* with PLAN_FAILED: another size with that error, or NULL */
    bool is_last;                   /* with PLAN_RUN: if `batch` passes, it is the answer */

    /* The rest is set with PLAN_FOUND. */
    uint64_t edge_batch; /* the largest size that passed; remedies may put `batch` below it */
    bool has_margin, has_safe_size, avoids_retries; /* what it was lowered for */
    bool lacks_margin, lacks_safe_size;             /* no size is small enough for those */
    uint64_t clean_batch; /* the largest size that ran and was never refused, or zero */
    /*
     * The failure that stopped the search from going higher: warn unless it is `oom`. NULL if it
     * stopped at the top of the allowed sizes, at `prefer`, or for lack of gain in speed.
     */
    const struct sample *bound;
    bool is_rough;    /* sizes between `edge_batch` and `bound` were left open */
    bool is_in_noise; /* they were because luck decides there, and not for `within` */
    /* Every size that passed was a multiple of this, and others were rejected; or zero. `bound` is
     * then none of those rejections. */
    uint64_t multiple_of;
    const struct sample
        *fastest;     /* GOAL_FASTEST: the best speed; `sample` is as good within noise */
    bool noisy;       /* GOAL_FASTEST: the timings could not resolve a difference of 2% */
    bool mixed_units; /* GOAL_FASTEST: sizes whose detected step was another unit were left out */
};

static inline struct plan plan_to_run(uint64_t batch)
{
    return (struct plan){.state = PLAN_RUN, .batch = batch};
}

static inline struct plan plan_to_end(enum plan_state state, const struct sample *sample)
{
    return (struct plan){.state = state, .sample = sample};
}
