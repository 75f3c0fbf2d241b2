#include "search/first_size.h"

#include "search/budget.h"
#include "search/noise.h"
#include "search/rejected.h"

#include <math.h>
#include <sys/param.h>

/* A batch of 1 breaks batch normalisation and takes other code paths, so it is a last resort. */
#define FIRST_BATCH 2
/* Programs reject tiny lengths and sides, and fixed costs hide their growth. */
#define FIRST_CURVED_SIZE 64
#define CURVED_RETREAT 4
#define UNLUCKY_SHARE 0.97
#define HALVINGS 5

static uint64_t first_batch(const struct bracket *bracket)
{
    uint64_t rank =
        sizes_rank(bracket->allowed, bracket->is_curved ? FIRST_CURVED_SIZE : FIRST_BATCH) ?: 1;
    if (bracket->is_curved)
        rank = budget_clamp(bracket->top, 0, bracket->top + 1, 0, rank);
    return sizes_at(bracket->allowed, MIN(rank, bracket->top));
}

static uint64_t first_open_batch(const struct bracket *bracket)
{
    uint64_t rank = sizes_rank(bracket->allowed, first_batch(bracket));
    if (bracket->is_curved && bracket->failed && rank >= bracket->high) {
        uint64_t wanted = sizes_rank(bracket->allowed, bracket->failed->batch / CURVED_RETREAT);
        rank = budget_clamp(bracket->top, 0, bracket->high, bracket->trusted.count, wanted);
    }
    return sizes_at(bracket->allowed, MIN(rank, bracket->high - 1));
}

/* The first rejection among the samples that stand in the way of a first pass, or NULL. */
static const struct sample *first_rejection(const struct bracket *bracket)
{
    const struct sample *first = bracket_rejection_of(bracket, first_batch(bracket));
    if (first && first < bracket->trusted.items)
        return first;
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));)
        if (sample->rejected && sample != bracket_failed_confirmation(bracket))
            return sample;
    return NULL;
}

/* An error that is the same at two sizes is no rule on sizes. */
static bool fails_alike(const struct bracket *bracket, struct plan *plan)
{
    for (const struct sample *one = NULL; (one = bracket_next(bracket, one));) {
        for (const struct sample *other = one; (other = bracket_next(bracket, other));) {
            *plan = (struct plan){PLAN_FAILED, .sample = one, .alike = other};
            if (one->error_id && one->error_id == other->error_id)
                return true;
        }
    }
    return false;
}

static struct plan step_below(const struct plan_options *options, const struct bracket *whole,
                              double share)
{
    struct sizes multiples;
    sizes_multiples(&multiples, options->allowed, rejected_factor(whole->all));
    uint64_t rank = sizes_rank_near(&multiples, (1 - share) * (double)whole->failed->batch);
    return (struct plan){PLAN_RUN,
                         rank ? sizes_at(&multiples, rank) : sizes_at(options->allowed, 1),
                         .is_last = true};
}

/* How far to step down after a run that went on has run out. A small size is a long run, and says
 * little. The cache may only have been unlucky, unless the program was in another phase. */
static double late_step(const struct plan_options *options, const struct bracket *bracket)
{
    const struct sample *failed = bracket->failed;
    double failures = (double)bracket->trusted.count + bracket->trusted.items->failed_in_phase;
    double share = failures > HALVINGS ? 0.25 : failures > 1 ? 0.5 : UNLUCKY_SHARE;
    double floor_bytes = (double)failed->live.floor_bytes;
    double wanted_bytes = (double)failed->live.wanted_bytes,
           limit_bytes = (double)options->limit_bytes;
    if (wanted_bytes > limit_bytes && limit_bytes > floor_bytes)
        share = fmin(share, (limit_bytes - floor_bytes) / (wanted_bytes - floor_bytes));
    return 1 - share;
}

struct plan first_size_next(const struct plan_options *options, const struct bracket *bracket)
{
    const struct sample *failed = bracket->failed, *rejection = first_rejection(bracket);
    if (!failed) {
        uint64_t top = sizes_at(bracket->allowed, bracket->top);
        uint64_t batch = options->prefer ? top : first_open_batch(bracket);
        return (struct plan){PLAN_RUN, batch, .is_last = batch == top && options->goal == GOAL_MAX};
    }
    struct plan plan;
    if (fails_alike(bracket, &plan))
        return plan;
    if (failed->verdict == VERDICT_OOM && bracket->high > 1 && noise_step(bracket->all) > 0)
        return step_below(options, bracket, noise_step(bracket->all));
    if (failed->verdict == VERDICT_OOM && bracket->high > 1 && failed->went_on &&
        bracket->set_aside.count)
        return step_below(options, bracket, late_step(options, bracket));
    if (rejection) {
        uint64_t batch = rejected_guess(bracket, first_batch(bracket));
        return batch ? plan_to_run(batch) : plan_to_end(PLAN_FAILED, rejection);
    }
    /* A confirming run that breaks may be the size's doing: the first size gets its chance. */
    bool confirming = failed == bracket_failed_confirmation(bracket);
    if (failed->verdict != VERDICT_OOM && (!confirming || bracket->high == 1))
        return plan_to_end(PLAN_FAILED, failed);
    return bracket->high == 1 ? plan_to_end(PLAN_NOTHING_FITS, failed)
                              : plan_to_run(first_open_batch(bracket));
}

bool first_size_is_guessing(const struct bracket *bracket)
{
    const struct sample *rejection = first_rejection(bracket);
    return rejection && rejection >= bracket->trusted.items;
}
