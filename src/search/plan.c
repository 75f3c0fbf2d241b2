#include "search/plan.h"

#include "search/bracket.h"
#include "search/budget.h"
#include "search/fastest.h"
#include "search/first_size.h"
#include "search/plateau.h"
#include "search/probe.h"
#include "search/rejected.h"
#include "search/remedy.h"
#include "search/seed.h"

/* A rejection that bounds nothing has told us nothing of the edge, and is not held against it. */
static uint64_t runs_used(const struct bracket *bracket)
{
    uint64_t used = 0;
    for (EACH_SAMPLE(sample, bracket->trusted))
        used += !sample->is_speculative &&
                (!sample->rejected ||
                 (sample->batch > bracket->passed->batch && sample->batch % bracket->factor == 0));
    return used;
}

static struct plan largest_next(const struct plan_options *options, const struct bracket *whole,
                                const struct bracket *bracket)
{
    uint64_t used = runs_used(bracket);
    if (!bracket_is_narrow(bracket, bracket->low, bracket->high)) {
        uint64_t rank = seed_probe(options, bracket) ?: probe_next(bracket, options->limit_bytes);
        rank = plateau_restrain(options, bracket, rank);
        rank = budget_clamp(bracket->top, bracket->low, bracket->high, used, rank);
        bool is_last = bracket_is_narrow(bracket, rank, bracket->high) &&
                       !(bracket->failed && bracket->failed->rejected) &&
                       !remedy_is_due(options, bracket->passed);
        return (struct plan){PLAN_RUN, sizes_at(bracket->allowed, rank), .is_last = is_last};
    }
    uint64_t check = rejected_check_edge(whole, bracket);
    if (check)
        return plan_to_run(check);
    uint64_t extra = options->prefer ? 0 : plateau_check_top(bracket);
    /* Below the edge, the remedy finds that size if it matters. And where every trial is a long
     * one, a small size is the longest. */
    if (!extra && options->wants_edge && !bracket->within_millionths &&
        !(bracket->set_aside.count && bracket->passed->went_on))
        extra = probe_for_clean(bracket, options->limit_bytes);
    if (extra && used < budget_runs(bracket->top, bracket->low))
        return plan_to_run(sizes_at(bracket->allowed, extra));
    return (struct plan){PLAN_FOUND, bracket->passed->batch, .sample = bracket->passed};
}

/* Memory that later runs out does depend on the size, however flat its start. */
static bool ran_out(const struct bracket *bracket)
{
    return bracket->failed && bracket->failed->verdict == VERDICT_OOM;
}

/* Where the flat range that ends the search begins, or NULL. */
static const struct sample *flat_ending(const struct plan_options *options,
                                        const struct bracket *bracket)
{
    const struct sample *passed = bracket->passed, *from = bracket_flat_from(bracket, false);
    bool off_the_scale = bracket->low == bracket->allowed->count && !options->allowed->capped &&
                         !options->prefer && passed->batch > BATCH_MAX / 2;
    bool is_wide = !bracket->is_curved && passed->batch / from->batch >= PLAN_FLAT_RANGE;
    return (is_wide && !ran_out(bracket)) || off_the_scale ? from
                                                           : plateau_proven(options, bracket);
}

struct plan plan_next(const struct plan_options *options, struct samples samples)
{
    struct bracket whole = bracket_of(options, samples);
    for (const struct sample *sample = NULL; (sample = bracket_next(&whole, sample));) {
        if (sample->verdict == VERDICT_UNSUPPORTED)
            return plan_to_end(PLAN_UNSUPPORTED, sample);
        if (verdict_passed(sample->verdict) && !sample->peak_bytes)
            return plan_to_end(PLAN_NO_MEMORY, sample);
    }
    const struct sample *passed = whole.passed;
    if (!passed)
        return first_size_next(options, &whole);

    struct sizes multiples;
    struct bracket bracket =
        bracket_of_multiples(options, samples, rejected_factor(samples), &multiples);
    const struct sample *flat_from = flat_ending(options, &bracket);
    if (flat_from)
        return (struct plan){.state = PLAN_FLAT, .sample = passed, .flat_from = flat_from};

    uint64_t aside = rejected_look_past(&whole, &bracket);
    if (aside)
        return plan_to_run(aside);

    bool preferred_fits = options->prefer && whole.low == whole.top;
    struct plan plan = options->goal == GOAL_FASTEST && !preferred_fits
                           ? fastest_next(&bracket, options->patience ?: PLAN_DEFAULT_PATIENCE)
                           : largest_next(options, &whole, &bracket);
    if (plan.state == PLAN_FOUND) {
        const struct sample *clean =
            samples_up_to(bracket.trusted, (double)BATCH_MAX, sample_is_clean);
        plan.clean_batch = clean ? clean->batch : 0;
        plan.flat_from = ran_out(&bracket) ? NULL : plateau_suspected(&bracket);
        rejected_conclude(&whole, &bracket, &plan);
        plan.is_rough = options->goal == GOAL_MAX && bracket.high > bracket.low + 1;
        plan.is_in_noise = bracket.within_millionths > options->within_millionths;
        plan.bound = plan.is_rough ? bracket.failed : plan.bound;
        return remedy_apply(options, &bracket, plan);
    }
    return plan;
}

size_t plan_samples_to_keep(const struct plan_options *options, struct samples samples)
{
    for (; samples.count; samples.count--) {
        enum plan_state state = plan_next(options, samples).state;
        struct bracket bracket = bracket_of(options, samples);
        bool is_guessing = !bracket.passed && first_size_is_guessing(&bracket);
        if (state == PLAN_FOUND || state == PLAN_NOTHING_FITS ||
            (state == PLAN_RUN && !is_guessing))
            break;
    }
    return samples.count;
}
