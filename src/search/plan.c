#include "search/plan.h"

#include "search/bracket.h"
#include "search/budget.h"
#include "search/fastest.h"
#include "search/likely.h"
#include "search/predict.h"
#include "search/rejections.h"
#include "search/within.h"

/* A batch of 1 breaks batch normalisation and takes other code paths, so it is a last resort. */
#define FIRST_BATCH 2
/* An answer is flagged when its peak is that of a size this many times smaller. */
#define SUSPECT_FLAT_RANGE 8

static struct plan ending(enum plan_state state, const struct trial *trial)
{
    return (struct plan){.state = state, .trial = trial};
}

static struct plan run_batch(uint64_t batch)
{
    return (struct plan){.state = PLAN_RUN, .batch = batch};
}

static struct plan run(const struct bracket *bracket, uint64_t rank)
{
    return run_batch(batch_at(bracket->allowed, rank));
}

static uint64_t first_batch(const struct bracket *bracket)
{
    uint64_t rank = batch_rank(bracket->allowed, FIRST_BATCH) ?: 1;
    return batch_at(bracket->allowed, rank < bracket->top ? rank : bracket->top);
}

static uint64_t first_rank(const struct bracket *bracket)
{
    uint64_t rank = batch_rank(bracket->allowed, first_batch(bracket));
    return rank < bracket->high ? rank : bracket->high - 1;
}

static struct plan before_any_pass(const struct plan_options *options,
                                   const struct bracket *bracket)
{
    const struct trial *failed = bracket->failed;
    if (!failed)
        return run(bracket, options->prefer ? bracket->top : first_rank(bracket));
    const struct trial *rejection = likely_first_rejection(bracket, first_batch(bracket));
    if (rejection) {
        uint64_t batch = likely_next(bracket, first_batch(bracket));
        return batch ? run_batch(batch) : ending(PLAN_FAILED, rejection);
    }
    /* A confirming run that breaks may be the size's doing: the first size gets its chance. */
    bool confirming = failed == bracket_failed_confirmation(bracket);
    if (failed->verdict != VERDICT_OOM && (!confirming || bracket->high == 1))
        return ending(PLAN_FAILED, failed);
    if (bracket->high == 1)
        return ending(PLAN_NOTHING_FITS, failed);
    return run(bracket, first_rank(bracket));
}

/* A rejection that bounds nothing has told us nothing of the edge, and is not held against it. */
static uint64_t runs_used(const struct bracket *bracket)
{
    uint64_t used = 0;
    for (size_t i = 0; i < bracket->trusted.count; i++) {
        const struct trial *trial = &bracket->trusted.items[i];
        used += !trial->is_extra && (!trial->rejected || (trial->batch > bracket->passed->batch &&
                                                          trial->batch % bracket->factor == 0));
    }
    return used;
}

static struct plan largest_next(const struct plan_options *options, const struct bracket *whole,
                                const struct bracket *bracket)
{
    uint64_t used = runs_used(bracket);
    if (bracket->high > bracket->low + 1 &&
        !within_is_reached(bracket, options->within_millionths)) {
        uint64_t wanted = predict_probe(bracket, options);
        return run(bracket, budget_clamp(bracket->top, bracket->low, bracket->high, used, wanted));
    }
    uint64_t check = rejections_check_edge(whole, bracket);
    if (check)
        return run_batch(check);
    uint64_t clean =
        options->within_millionths ? 0 : predict_clean_probe(bracket, options->limit_bytes);
    if (clean && used < budget_runs(bracket->top, bracket->low))
        return run(bracket, clean);
    return (struct plan){
        .state = PLAN_FOUND, .batch = bracket->passed->batch, .trial = bracket->passed};
}

struct plan plan_next(const struct plan_options *options, struct trials trials)
{
    struct bracket whole = bracket_of(options, trials);
    for (const struct trial *trial = NULL; (trial = bracket_next(&whole, trial));) {
        if (trial->verdict == VERDICT_UNSUPPORTED)
            return ending(PLAN_UNSUPPORTED, trial);
        if (verdict_passed(trial->verdict) && !trial->peak_bytes)
            return ending(PLAN_NO_MEMORY, trial);
    }
    const struct trial *passed = whole.passed;
    if (!passed)
        return before_any_pass(options, &whole);

    struct batch_set multiples;
    struct bracket bracket =
        bracket_of_multiples(options, trials, rejections_factor(trials), &multiples);
    const struct trial *flat_from = bracket_flat_from(&bracket);
    uint64_t flat_range = passed->batch / flat_from->batch;
    /* Memory that later runs out does depend on the batch, however flat its start. */
    bool ran_out = bracket.failed && bracket.failed->verdict == VERDICT_OOM;
    bool off_the_scale = bracket.low == multiples.count && !options->allowed->capped &&
                         !options->prefer && passed->batch > BATCH_MAX / 2;
    if ((flat_range >= PLAN_FLAT_RANGE && !ran_out) || off_the_scale)
        return (struct plan){.state = PLAN_FLAT, .trial = passed, .flat_from = flat_from};

    uint64_t past = rejections_look_past(&whole, &bracket);
    if (past)
        return run_batch(past);

    bool preferred_fits = options->prefer && whole.low == whole.top;
    struct plan plan = options->goal == GOAL_FASTEST && !preferred_fits
                           ? fastest_next(&bracket, options->patience ?: PLAN_DEFAULT_PATIENCE)
                           : largest_next(options, &whole, &bracket);
    if (plan.state == PLAN_FOUND) {
        const struct trial *clean = bracket_clean_up_to(&bracket, (double)BATCH_MAX);
        plan.clean_batch = clean ? clean->batch : 0;
        plan.flat_from = flat_range >= SUSPECT_FLAT_RANGE && !ran_out ? flat_from : NULL;
        rejections_conclude(&whole, &bracket, &plan);
        plan.is_rough = options->goal == GOAL_MAX && bracket.high > bracket.low + 1;
        plan.bound = plan.is_rough ? bracket.failed : plan.bound;
    }
    return plan;
}

size_t plan_trials_to_keep(const struct plan_options *options, struct trials trials)
{
    for (; trials.count; trials.count--) {
        enum plan_state state = plan_next(options, trials).state;
        struct bracket bracket = bracket_of(options, trials);
        const struct trial *rejection =
            bracket.passed ? NULL : likely_first_rejection(&bracket, first_batch(&bracket));
        bool is_guessing = rejection && rejection >= bracket.trusted.items;
        if (state == PLAN_FOUND || state == PLAN_NOTHING_FITS ||
            (state == PLAN_RUN && !is_guessing))
            break;
    }
    return trials.count;
}
