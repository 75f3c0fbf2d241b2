#include "search/likely.h"

#include <sys/param.h>

/* What programs most often ask a batch to be a multiple of: GPUs, or generations of a prompt. */
#define LIKELY_FACTOR 8
/* A program that is simply broken is rejected at every size that fits, and must fail soon. */
#define MOST_ROUND_TRIES 7

/* Each list ends with zero. Patches of 14, 16 and 32 all divide 224, and the last size is for a
 * program whose maximum is small. */
static const uint64_t likely_batches[] = {8, 64, 512, 0};
static const uint64_t likely_curved_sizes[] = {224, 256, 512, 16, 0};

const struct trial *likely_first_rejection(const struct bracket *bracket, uint64_t first_batch)
{
    const struct trial *first = bracket_rejection_of(bracket, first_batch);
    if (first && first < bracket->trusted.items)
        return first;
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (trial->rejected && trial != bracket_failed_confirmation(bracket))
            return trial;
    return NULL;
}

static uint64_t allowed_near(const struct bracket *bracket, uint64_t batch)
{
    uint64_t most = batch_at(bracket->allowed, bracket->top);
    struct batch_set round;
    batch_set_multiples(&round, bracket->allowed, LIKELY_FACTOR);
    const struct batch_set *set = batch_rank(&round, most) ? &round : bracket->allowed;
    return batch_at(set, MIN(batch_rank(set, batch - 1) + 1, batch_rank(set, most)));
}

uint64_t likely_at(const struct bracket *bracket, size_t index)
{
    uint64_t batch = bracket->is_curved ? likely_curved_sizes[index] : likely_batches[index];
    return batch ? allowed_near(bracket, batch) : 0;
}

/* The allowed size with the most factors of two, strictly between these, or zero. */
static uint64_t roundest_between(const struct batch_set *allowed, uint64_t small, uint64_t large)
{
    for (uint64_t unit = BATCH_MAX; unit; unit /= 2) {
        uint64_t batch = batch_multiple_above(allowed, small, unit);
        if (batch && batch < large)
            return batch;
    }
    return 0;
}

/* The smallest size that failed for another reason than a rejection, or UINT64_MAX. */
static uint64_t smallest_too_large(const struct bracket *bracket)
{
    struct trials trials = bracket->all;
    uint64_t batch = UINT64_MAX;
    for (const struct trial *trial = trials.items; trial < trials.items + trials.count; trial++)
        if (!verdict_passed(trial->verdict) && !trial->rejected && trial != bracket->ignored)
            batch = MIN(batch, trial->batch);
    return batch;
}

uint64_t likely_next(const struct bracket *bracket, uint64_t first_batch, size_t hinted_tries)
{
    /* A crash or a hang is no rule on sizes, and each further one may cost a whole timeout. */
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (trial->verdict != VERDICT_OOM && !trial->rejected &&
            trial != bracket_failed_confirmation(bracket))
            return 0;

    struct trials all = bracket->all;
    uint64_t too_large = smallest_too_large(bracket);
    if (first_batch < too_large && bracket_is_open(bracket, first_batch))
        return first_batch;
    for (size_t i = 0; likely_at(bracket, i); i++) {
        uint64_t batch = likely_at(bracket, i);
        if (batch < too_large && bracket_is_open(bracket, batch))
            return batch;
    }

    size_t tries = bracket->trusted.count - hinted_tries;
    /* What was accepted before a failed confirmation is no guess. */
    for (const struct trial *trial = all.items; trial < bracket->trusted.items; trial++)
        if (verdict_passed(trial->verdict) && trial->batch < too_large &&
            tries < MOST_ROUND_TRIES && bracket_is_open(bracket, trial->batch))
            return trial->batch;

    uint64_t rejected = 0;
    for (const struct trial *trial = all.items; trial < all.items + all.count; trial++)
        if (trial->rejected && trial->batch < too_large && trial != bracket->ignored)
            rejected = MAX(rejected, trial->batch);
    if (!rejected || too_large == UINT64_MAX)
        return 0;
    uint64_t batch = roundest_between(bracket->allowed, rejected, too_large);
    if (tries < MOST_ROUND_TRIES && bracket_is_open(bracket, batch))
        return batch;
    /* A data set that leaves a last batch of one at a round size does so at all its halves too. */
    batch = batch_multiple_above(bracket->allowed, allowed_near(bracket, LIKELY_FACTOR), 1);
    return batch < too_large && bracket_is_open(bracket, batch) ? batch : 0;
}
