#include "search/rejected.h"

#include <sys/param.h>

/* One rejection may be chance, such as a last batch of one sample. */
#define WITNESSES 2
/* This many above the largest pass, two of them neighbours, are taken for a ceiling. */
#define CEILING_REJECTIONS 3
/* What programs most often ask a batch to be a multiple of: GPUs, or generations of a prompt. */
#define LIKELY_FACTOR 8
/* A program that is simply broken is rejected at every size that fits, and must fail soon. */
#define MOST_ROUND_TRIES 7

/* Each list ends with zero, and begins with the size that obeys the most rules. Patches of 14, 16
 * and 32 all divide 224, and the last size is for a program whose maximum is small. */
static const uint64_t likely_batches[] = {64, 8, 512, 0};
static const uint64_t likely_curved_sizes[] = {224, 256, 512, 16, 0};

static uint64_t allowed_near(const struct bracket *bracket, uint64_t batch)
{
    uint64_t most = sizes_at(bracket->allowed, bracket->top);
    struct sizes round;
    sizes_multiples(&round, bracket->allowed, LIKELY_FACTOR);
    const struct sizes *set = sizes_rank(&round, most) ? &round : bracket->allowed;
    return sizes_at(set, MIN(sizes_rank(set, batch - 1) + 1, sizes_rank(set, most)));
}

/* The allowed size with the most factors of two, strictly between these, or zero. */
static uint64_t roundest_between(const struct sizes *allowed, uint64_t small, uint64_t large)
{
    for (uint64_t unit = BATCH_MAX; unit; unit /= 2) {
        uint64_t batch = sizes_multiple_above(allowed, small, unit);
        if (batch && batch < large)
            return batch;
    }
    return 0;
}

uint64_t rejected_guess(const struct bracket *bracket, uint64_t first_batch)
{
    /* A crash or a hang is no rule on sizes, and each further one may cost a whole timeout. */
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));)
        if (sample->verdict != VERDICT_OOM && !sample->rejected &&
            sample != bracket_failed_confirmation(bracket))
            return 0;
    uint64_t too_large = UINT64_MAX, rejected = 0;
    for (EACH_SAMPLE(sample, bracket->all))
        if (!verdict_passed(sample->verdict) && !sample->rejected)
            too_large = MIN(too_large, sample->batch);
    if (first_batch < too_large && bracket_is_open(bracket, first_batch))
        return first_batch;
    bool has_tries = bracket->trusted.count < MOST_ROUND_TRIES;
    /* What was accepted before a failed confirmation is no guess. */
    for (EACH_SAMPLE(sample, bracket->set_aside))
        if (verdict_passed(sample->verdict) && sample->batch < too_large && has_tries &&
            bracket_is_open(bracket, sample->batch))
            return sample->batch;
    for (const uint64_t *size = bracket->is_curved ? likely_curved_sizes : likely_batches; *size;
         size++) {
        uint64_t batch = allowed_near(bracket, *size);
        if (batch < too_large && bracket_is_open(bracket, batch))
            return batch;
    }

    for (EACH_SAMPLE(sample, bracket->all))
        if (sample->rejected && sample->batch < too_large)
            rejected = MAX(rejected, sample->batch);
    if (!rejected || too_large == UINT64_MAX)
        return 0;
    uint64_t batch = roundest_between(bracket->allowed, rejected, too_large);
    if (has_tries && bracket_is_open(bracket, batch))
        return batch;
    /* A data set that leaves a last batch of one at a round size does so at all its halves too. */
    batch = sizes_multiple_above(bracket->allowed, allowed_near(bracket, LIKELY_FACTOR), 1);
    return batch < too_large && bracket_is_open(bracket, batch) ? batch : 0;
}

uint64_t rejected_factor(struct samples samples)
{
    uint64_t factor = 0, smallest = UINT64_MAX;
    for (EACH_SAMPLE(sample, samples)) {
        if (verdict_passed(sample->verdict)) {
            factor = sizes_common_factor(factor, sample->batch);
            smallest = MIN(smallest, sample->batch);
        }
    }
    /* Below every pass, the program may only have a minimum. */
    for (EACH_SAMPLE(sample, samples))
        if (factor && sample->rejected && sample->batch > smallest && sample->batch % factor)
            return factor;
    return 1;
}

/* The rejected multiples of `factor` that lie strictly between two sizes. */
static unsigned count_rejected(const struct bracket *whole, uint64_t small, uint64_t large,
                               uint64_t factor)
{
    unsigned count = 0;
    for (EACH_SAMPLE(sample, whole->all))
        count += sample->batch > small && sample->batch < large && sample->batch % factor == 0 &&
                 bracket_rejection_of(whole, sample->batch) == sample;
    return count;
}

/* The rejections below `large` that the factor accounts for. */
static unsigned count_explained(const struct bracket *whole, uint64_t large, uint64_t factor)
{
    return count_rejected(whole, 0, large, 1) - count_rejected(whole, 0, large, factor);
}

/* The first failure above the largest pass, leaving out rejections that lack `factor`, or all
 * rejections if that is zero. */
static const struct sample *first_failure(const struct bracket *whole, uint64_t factor)
{
    const struct sample *first = NULL;
    for (const struct sample *sample = NULL; (sample = bracket_next(whole, sample));)
        if (!verdict_passed(sample->verdict) && sample->batch > whole->passed->batch &&
            (!sample->rejected || (factor && sample->batch % factor == 0)) &&
            (!first || sample->batch < first->batch))
            first = sample;
    return first;
}

static uint64_t if_worth_running(const struct bracket *whole, uint64_t batch)
{
    const struct sample *too_large = first_failure(whole, 0);
    return bracket_is_open(whole, batch) && (!too_large || batch < too_large->batch) ? batch : 0;
}

/* After a second failed confirmation the answers only fall, so that the search must end. */
static const struct sample *passable_bound(const struct bracket *multiples)
{
    const struct sample *bound = multiples->failed;
    return bound && bound->rejected && !samples_trusted_from(multiples->set_aside) ? bound : NULL;
}

static bool sees_ceiling(const struct bracket *whole, uint64_t factor)
{
    uint64_t passed = whole->passed->batch;
    if (count_rejected(whole, passed, UINT64_MAX, 1) < CEILING_REJECTIONS ||
        count_rejected(whole, passed, UINT64_MAX, factor) < WITNESSES)
        return false;
    for (const struct sample *sample = NULL; (sample = bracket_next(whole, sample));)
        if (sample->rejected && sample->batch > passed &&
            bracket_rejection_of(whole, sizes_multiple_above(whole->allowed, sample->batch, 1)))
            return true;
    return false;
}

uint64_t rejected_look_past(const struct bracket *whole, const struct bracket *multiples)
{
    const struct sample *bound = passable_bound(multiples);
    if (!bound || sees_ceiling(whole, multiples->factor))
        return 0;
    uint64_t next = sizes_multiple_above(whole->allowed, bound->batch, 1);
    if (!next)
        return 0;
    return if_worth_running(whole, next)
               ?: if_worth_running(whole,
                                   sizes_multiple_above(whole->allowed, next, multiples->factor));
}

/* The true rule divides the factor. The next allowed size is run whatever the others showed. */
static uint64_t finer_above(const struct bracket *whole, const struct sizes *divisors,
                            uint64_t factor)
{
    uint64_t passed = whole->passed->batch;
    uint64_t next = sizes_multiple_above(whole->allowed, passed, factor) ?: UINT64_MAX;
    for (uint64_t rank = divisors->count - 1; rank >= 1; rank--) {
        uint64_t divisor = sizes_at(divisors, rank);
        uint64_t batch = sizes_multiple_above(whole->allowed, passed, divisor);
        if (batch < next && if_worth_running(whole, batch) &&
            (divisor == 1 || count_rejected(whole, passed, next, divisor) < WITNESSES))
            return batch;
    }
    return 0;
}

/* Above the edge, a ceiling or a lack of memory can look like the rule. Below it neither can. */
static uint64_t finer_below(const struct bracket *whole, const struct sizes *divisors,
                            uint64_t factor)
{
    uint64_t rest = factor;
    for (uint64_t rank = 2; rank <= divisors->count; rank++) {
        uint64_t prime = sizes_at(divisors, rank);
        if (rest % prime)
            continue;
        while (rest % prime == 0)
            rest /= prime;
        uint64_t batch = whole->passed->batch - factor / prime;
        if (bracket_is_open(whole, batch))
            return batch;
    }
    return 0;
}

uint64_t rejected_check_edge(const struct bracket *whole, const struct bracket *multiples)
{
    uint64_t factor = multiples->factor;
    struct sizes divisors;
    struct error ignored;
    sizes_init(&divisors, (struct batch_rules){.divides = factor}, &ignored);
    uint64_t batch = finer_above(whole, &divisors, factor);
    const struct sample *bound = passable_bound(multiples);
    if (!batch && bound)
        batch = if_worth_running(whole, sizes_multiple_above(whole->allowed, bound->batch, factor));
    bool only_a_ceiling = bound && !count_explained(whole, whole->passed->batch, factor);
    return batch || only_a_ceiling ? batch : finer_below(whole, &divisors, factor);
}

void rejected_conclude(const struct bracket *whole, const struct bracket *multiples,
                       struct plan *plan)
{
    uint64_t factor = multiples->factor;
    bool holds = count_explained(whole, whole->passed->batch, factor) &&
                 count_explained(whole, UINT64_MAX, factor) >= WITNESSES;
    plan->multiple_of = holds ? factor : 0;
    plan->bound = holds ? first_failure(whole, factor) : whole->failed;
}
