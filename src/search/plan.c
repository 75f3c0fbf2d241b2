#include "search/plan.h"

#include "search/bracket.h"
#include "search/budget.h"
#include "search/fastest.h"
#include "search/predict.h"

/* A batch of 1 breaks batch normalisation and takes other code paths, so it is a last resort. */
#define FIRST_BATCH 2
/* An answer is flagged when its peak is that of a size this many times smaller. */
#define SUSPECT_FLAT_RANGE 8

static struct plan ending(enum plan_state state, const struct trial *trial)
{
    return (struct plan){.state = state, .trial = trial};
}

static struct plan run(const struct bracket *bracket, uint64_t rank)
{
    return (struct plan){.state = PLAN_RUN, .batch = batch_at(bracket->allowed, rank)};
}

static uint64_t first_rank(const struct bracket *bracket)
{
    uint64_t rank = batch_rank(bracket->allowed, FIRST_BATCH) ?: 1;
    return rank < bracket->high ? rank : bracket->high - 1;
}

static struct plan before_any_pass(const struct plan_options *options,
                                   const struct bracket *bracket)
{
    const struct trial *failed = bracket->failed;
    if (!failed)
        return run(bracket, options->prefer ? bracket->top : first_rank(bracket));
    /* A confirming run that breaks may be the size's doing: the first size gets its chance. */
    bool confirming = bracket->set_aside.count && failed == bracket->trusted.items;
    if (failed->verdict != VERDICT_OOM && (!confirming || bracket->high == 1))
        return ending(PLAN_FAILED, failed);
    if (bracket->high == 1)
        return ending(PLAN_NOTHING_FITS, failed);
    return run(bracket, first_rank(bracket));
}

static struct plan largest_next(const struct plan_options *options, const struct bracket *bracket)
{
    uint64_t used = bracket->trusted.count;
    if (bracket->high > bracket->low + 1) {
        uint64_t wanted = predict_probe(bracket, options->limit_bytes);
        return run(bracket, budget_clamp(bracket->top, bracket->low, bracket->high, used, wanted));
    }
    uint64_t clean = predict_clean_probe(bracket, options->limit_bytes);
    if (clean && used < budget_runs(bracket->top, bracket->low))
        return run(bracket, clean);
    return (struct plan){.state = PLAN_FOUND,
                         .batch = bracket->passed->batch,
                         .trial = bracket->passed,
                         .bound = bracket->failed};
}

struct plan plan_next(const struct plan_options *options, struct trials trials)
{
    struct bracket bracket = bracket_of(options, trials);
    for (const struct trial *trial = NULL; (trial = bracket_next(&bracket, trial));) {
        if (trial->verdict == VERDICT_UNSUPPORTED)
            return ending(PLAN_UNSUPPORTED, trial);
        if (verdict_passed(trial->verdict) && !trial->peak_bytes)
            return ending(PLAN_NO_MEMORY, trial);
    }
    const struct trial *passed = bracket.passed;
    if (!passed)
        return before_any_pass(options, &bracket);

    const struct trial *flat_from = bracket_flat_from(&bracket);
    uint64_t flat_range = passed->batch / flat_from->batch;
    /* Memory that later runs out does depend on the batch, however flat its start. */
    bool ran_out = bracket.failed && bracket.failed->verdict == VERDICT_OOM;
    bool off_the_scale = bracket.low == options->allowed->count && !options->allowed->capped &&
                         !options->prefer && passed->batch > BATCH_MAX / 2;
    if ((flat_range >= PLAN_FLAT_RANGE && !ran_out) || off_the_scale)
        return (struct plan){.state = PLAN_FLAT, .trial = passed, .flat_from = flat_from};

    bool preferred_fits = options->prefer && bracket.low == bracket.top;
    struct plan plan = options->goal == GOAL_FASTEST && !preferred_fits
                           ? fastest_next(&bracket, options->patience ?: PLAN_DEFAULT_PATIENCE)
                           : largest_next(options, &bracket);
    if (plan.state == PLAN_FOUND) {
        const struct trial *clean = bracket_clean_up_to(&bracket, (double)BATCH_MAX);
        plan.clean_batch = clean ? clean->batch : 0;
        plan.flat_from = flat_range >= SUSPECT_FLAT_RANGE && !ran_out ? flat_from : NULL;
    }
    return plan;
}
