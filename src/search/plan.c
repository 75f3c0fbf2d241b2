#include "search/plan.h"

#include "search/bracket.h"
#include "search/budget.h"
#include "search/fastest.h"
#include "search/hint.h"
#include "search/opening.h"
#include "search/plateau.h"
#include "search/predict.h"
#include "search/rejections.h"
#include "search/within.h"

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

/* A rejection that bounds nothing has told us nothing of the edge, and is not held against it.
 * Nor is a hint that failed: the budget would leave nothing but doubling from 1. */
static uint64_t runs_used(const struct plan_options *options, const struct bracket *bracket)
{
    uint64_t used = 0;
    size_t from = bracket->set_aside.count ? 0 : hint_failures(options, bracket->all);
    for (size_t i = from; i < bracket->trusted.count; i++) {
        const struct trial *trial = &bracket->trusted.items[i];
        used += !trial->is_extra && (!trial->rejected || (trial->batch > bracket->passed->batch &&
                                                          trial->batch % bracket->factor == 0));
    }
    return used;
}

static struct plan largest_next(const struct plan_options *options, const struct bracket *whole,
                                const struct bracket *bracket)
{
    uint64_t used = runs_used(options, bracket);
    if (bracket->high > bracket->low + 1 &&
        !within_is_reached(bracket, options->within_millionths)) {
        uint64_t wanted = hint_closing(options, bracket) ?: predict_probe(bracket, options);
        wanted = plateau_restrain(options, bracket, wanted);
        if (wanted < bracket->low)
            return run(bracket, wanted);
        return run(bracket, budget_clamp(bracket->top, bracket->low, bracket->high, used, wanted));
    }
    uint64_t check = rejections_check_edge(whole, bracket);
    if (check)
        return run_batch(check);
    uint64_t extra = options->prefer ? 0 : plateau_check_top(bracket);
    if (!extra && !options->within_millionths && !bracket->is_hinted)
        extra = predict_clean_probe(bracket, options->limit_bytes);
    if (extra && used < budget_runs(bracket->top, bracket->low))
        return run(bracket, extra);
    return (struct plan){
        .state = PLAN_FOUND, .batch = bracket->passed->batch, .trial = bracket->passed};
}

/* Memory that later runs out does depend on the size, however flat its start. */
static bool ran_out(const struct bracket *bracket)
{
    return bracket->failed && bracket->failed->verdict == VERDICT_OOM;
}

/* Where the flat range that ends the search begins, or NULL. */
static const struct trial *flat_ending(const struct plan_options *options,
                                       const struct bracket *bracket)
{
    const struct trial *passed = bracket->passed, *from = bracket_flat_from(bracket);
    bool off_the_scale = bracket->low == bracket->allowed->count && !options->allowed->capped &&
                         !options->prefer && passed->batch > BATCH_MAX / 2;
    bool is_wide = !bracket->is_curved && passed->batch / from->batch >= PLAN_FLAT_RANGE;
    return (is_wide && !ran_out(bracket)) || off_the_scale ? from
                                                           : plateau_proven(options, bracket);
}

/* A hinted start has no small pass, without which neither a rule on multiples nor a flat peak can
 * be judged in few runs. */
static uint64_t small_size_needed(const struct bracket *whole, const struct bracket *bracket)
{
    bool is_flat = !bracket->failed && bracket->low < bracket->top &&
                   plateau_start(bracket)->batch <= bracket->passed->batch / 2;
    return bracket->is_hinted && (is_flat || bracket->factor > 1) ? opening_skipped(whole) : 0;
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
        return opening_next(options, trials);

    struct batch_set multiples;
    struct bracket bracket =
        bracket_of_multiples(options, trials, rejections_factor(trials), &multiples);
    const struct trial *flat_from = flat_ending(options, &bracket);
    if (flat_from)
        return (struct plan){.state = PLAN_FLAT, .trial = passed, .flat_from = flat_from};

    uint64_t aside = small_size_needed(&whole, &bracket) ?: rejections_look_past(&whole, &bracket);
    if (aside)
        return run_batch(aside);

    bool preferred_fits = options->prefer && whole.low == whole.top;
    struct plan plan = options->goal == GOAL_FASTEST && !preferred_fits
                           ? fastest_next(&bracket, options->patience ?: PLAN_DEFAULT_PATIENCE)
                           : largest_next(options, &whole, &bracket);
    if (plan.state == PLAN_FOUND) {
        const struct trial *clean = bracket_clean_up_to(&bracket, (double)BATCH_MAX);
        plan.clean_batch = clean ? clean->batch : 0;
        plan.flat_from = ran_out(&bracket) ? NULL : plateau_suspected(&bracket);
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
        bool is_guessing =
            !bracket_of(options, trials).passed && opening_is_guessing(options, trials);
        if (state == PLAN_FOUND || state == PLAN_NOTHING_FITS ||
            (state == PLAN_RUN && !is_guessing))
            break;
    }
    return trials.count;
}
