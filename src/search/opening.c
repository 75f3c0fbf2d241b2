#include "search/opening.h"

#include "search/budget.h"
#include "search/hint.h"
#include "search/likely.h"

#include <sys/param.h>

/* A batch of 1 breaks batch normalisation and takes other code paths, so it is a last resort. */
#define FIRST_BATCH 2
/* Programs reject tiny lengths and sides, and fixed costs hide their growth. */
#define FIRST_CURVED_SIZE 64
#define CURVED_RETREAT 4

static struct plan ending(enum plan_state state, const struct trial *trial)
{
    return (struct plan){.state = state, .trial = trial};
}

static struct plan run(uint64_t batch)
{
    return (struct plan){.state = PLAN_RUN, .batch = batch};
}

static uint64_t first_batch(const struct bracket *bracket)
{
    uint64_t rank =
        batch_rank(bracket->allowed, bracket->is_curved ? FIRST_CURVED_SIZE : FIRST_BATCH) ?: 1;
    if (bracket->is_curved)
        rank = budget_clamp(bracket->top, 0, bracket->top + 1, 0, rank);
    return batch_at(bracket->allowed, MIN(rank, bracket->top));
}

static uint64_t first_open_batch(const struct bracket *bracket)
{
    uint64_t rank = batch_rank(bracket->allowed, first_batch(bracket));
    if (bracket->is_curved && bracket->failed && rank >= bracket->high) {
        uint64_t wanted = batch_rank(bracket->allowed, bracket->failed->batch / CURVED_RETREAT);
        rank = budget_clamp(bracket->top, 0, bracket->high, bracket->trusted.count, wanted);
    }
    return batch_at(bracket->allowed, MIN(rank, bracket->high - 1));
}

/* A hinted size that broke says nothing of those that a search with no hint would have run. */
static struct bracket unhinted(const struct plan_options *options, struct trials trials)
{
    struct bracket bracket = bracket_of(options, trials);
    const struct trial *misfire = hint_misfire(options, trials);
    if (!misfire)
        return bracket;
    struct bracket without = bracket_without(options, trials, misfire);
    return without.high > 1 && misfire->batch != first_open_batch(&without) ? without : bracket;
}

struct plan opening_next(const struct plan_options *options, struct trials trials)
{
    uint64_t hinted = hint_opening(options, trials);
    if (hinted)
        return run(hinted);
    struct bracket bracket = unhinted(options, trials);
    const struct trial *failed = bracket.failed;
    if (!failed)
        return run(options->prefer ? batch_at(bracket.allowed, bracket.top)
                                   : first_open_batch(&bracket));
    const struct trial *rejection = likely_first_rejection(&bracket, first_batch(&bracket));
    if (rejection) {
        size_t hinted_tries = bracket.set_aside.count ? 0 : hint_failures(options, trials);
        uint64_t batch = likely_next(&bracket, first_batch(&bracket), hinted_tries);
        return batch ? run(batch) : ending(PLAN_FAILED, rejection);
    }
    /* A confirming run that breaks may be the size's doing: the first size gets its chance. */
    bool confirming = failed == bracket_failed_confirmation(&bracket);
    if (failed->verdict != VERDICT_OOM && (!confirming || bracket.high == 1))
        return ending(PLAN_FAILED, failed);
    if (bracket.high == 1)
        return ending(PLAN_NOTHING_FITS, failed);
    return run(first_open_batch(&bracket));
}

bool opening_is_guessing(const struct plan_options *options, struct trials trials)
{
    struct bracket bracket = bracket_of(options, trials);
    const struct trial *rejection = likely_first_rejection(&bracket, first_batch(&bracket));
    return (rejection && rejection >= bracket.trusted.items) ||
           (!bracket.set_aside.count && hint_misfire(options, trials));
}

uint64_t opening_skipped(const struct bracket *bracket)
{
    uint64_t batch = first_batch(bracket);
    for (size_t i = 0; batch && batch < bracket->passed->batch; batch = likely_at(bracket, i++)) {
        if (bracket_is_open(bracket, batch))
            return batch;
        if (!bracket_rejection_of(bracket, batch))
            break;
    }
    return 0;
}
