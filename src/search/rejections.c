#include "search/rejections.h"

#include <sys/param.h>

/* One rejection may be chance, such as a last batch of one sample. */
#define WITNESSES 2
/* This many above the largest pass, two of them neighbours, are taken for a ceiling. */
#define CEILING_REJECTIONS 3

uint64_t rejections_factor(struct trials trials)
{
    const struct trial *end = trials.items + trials.count;
    uint64_t factor = 0, smallest = UINT64_MAX;
    for (const struct trial *trial = trials.items; trial < end; trial++) {
        if (verdict_passed(trial->verdict)) {
            factor = batch_common_factor(factor, trial->batch);
            smallest = MIN(smallest, trial->batch);
        }
    }
    /* Below every pass, the program may only have a minimum. */
    for (const struct trial *trial = trials.items; factor && trial < end; trial++)
        if (trial->rejected && trial->batch > smallest && trial->batch % factor)
            return factor;
    return 1;
}

/* The rejected multiples of `factor` that lie strictly between two sizes. */
static unsigned count_rejected(const struct bracket *whole, uint64_t small, uint64_t large,
                               uint64_t factor)
{
    unsigned count = 0;
    for (size_t i = 0; i < whole->all.count; i++) {
        const struct trial *trial = &whole->all.items[i];
        count += trial->batch > small && trial->batch < large && trial->batch % factor == 0 &&
                 bracket_rejection_of(whole, trial->batch) == trial;
    }
    return count;
}

/* The rejections below `large` that the factor accounts for. */
static unsigned count_explained(const struct bracket *whole, uint64_t large, uint64_t factor)
{
    return count_rejected(whole, 0, large, 1) - count_rejected(whole, 0, large, factor);
}

/* The first failure above the largest pass, leaving out rejections that lack `factor`, or all
 * rejections if that is zero. */
static const struct trial *first_failure(const struct bracket *whole, uint64_t factor)
{
    const struct trial *first = NULL;
    for (const struct trial *trial = NULL; (trial = bracket_next(whole, trial));)
        if (!verdict_passed(trial->verdict) && trial->batch > whole->passed->batch &&
            (!trial->rejected || (factor && trial->batch % factor == 0)) &&
            (!first || trial->batch < first->batch))
            first = trial;
    return first;
}

static uint64_t if_worth_running(const struct bracket *whole, uint64_t batch)
{
    const struct trial *too_large = first_failure(whole, 0);
    return bracket_is_open(whole, batch) && (!too_large || batch < too_large->batch) ? batch : 0;
}

/* After a second failed confirmation the answers only fall, so that the search must end. */
static const struct trial *passable_bound(const struct bracket *multiples)
{
    const struct trial *bound = multiples->failed;
    return bound && bound->rejected && !trials_trusted_from(multiples->set_aside) ? bound : NULL;
}

static bool sees_ceiling(const struct bracket *whole, uint64_t factor)
{
    uint64_t passed = whole->passed->batch;
    if (count_rejected(whole, passed, UINT64_MAX, 1) < CEILING_REJECTIONS ||
        count_rejected(whole, passed, UINT64_MAX, factor) < WITNESSES)
        return false;
    for (const struct trial *trial = NULL; (trial = bracket_next(whole, trial));)
        if (trial->rejected && trial->batch > passed &&
            bracket_rejection_of(whole, batch_multiple_above(whole->allowed, trial->batch, 1)))
            return true;
    return false;
}

uint64_t rejections_look_past(const struct bracket *whole, const struct bracket *multiples)
{
    const struct trial *bound = passable_bound(multiples);
    if (!bound || sees_ceiling(whole, multiples->factor))
        return 0;
    uint64_t next = batch_multiple_above(whole->allowed, bound->batch, 1);
    if (!next)
        return 0;
    return if_worth_running(whole, next)
               ?: if_worth_running(whole,
                                   batch_multiple_above(whole->allowed, next, multiples->factor));
}

/* The true rule divides the factor. The next allowed size is run whatever the others showed. */
static uint64_t finer_above(const struct bracket *whole, const struct batch_set *divisors,
                            uint64_t factor)
{
    uint64_t passed = whole->passed->batch;
    uint64_t next = batch_multiple_above(whole->allowed, passed, factor) ?: UINT64_MAX;
    for (uint64_t rank = divisors->count - 1; rank >= 1; rank--) {
        uint64_t divisor = batch_at(divisors, rank);
        uint64_t batch = batch_multiple_above(whole->allowed, passed, divisor);
        if (batch < next && if_worth_running(whole, batch) &&
            (divisor == 1 || count_rejected(whole, passed, next, divisor) < WITNESSES))
            return batch;
    }
    return 0;
}

/* Above the edge, a ceiling or a lack of memory can look like the rule. Below it neither can. */
static uint64_t finer_below(const struct bracket *whole, const struct batch_set *divisors,
                            uint64_t factor)
{
    uint64_t rest = factor;
    for (uint64_t rank = 2; rank <= divisors->count; rank++) {
        uint64_t prime = batch_at(divisors, rank);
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

uint64_t rejections_check_edge(const struct bracket *whole, const struct bracket *multiples)
{
    uint64_t factor = multiples->factor;
    struct batch_set divisors;
    struct error ignored;
    batch_set_init(&divisors, (struct batch_rules){.divides = factor}, &ignored);
    uint64_t batch = finer_above(whole, &divisors, factor);
    const struct trial *bound = passable_bound(multiples);
    if (!batch && bound)
        batch = if_worth_running(whole, batch_multiple_above(whole->allowed, bound->batch, factor));
    bool only_a_ceiling = bound && !count_explained(whole, whole->passed->batch, factor);
    return batch || only_a_ceiling ? batch : finer_below(whole, &divisors, factor);
}

void rejections_conclude(const struct bracket *whole, const struct bracket *multiples,
                         struct plan *plan)
{
    uint64_t factor = multiples->factor;
    bool holds = count_explained(whole, whole->passed->batch, factor) &&
                 count_explained(whole, UINT64_MAX, factor) >= WITNESSES;
    plan->multiple_of = holds ? factor : 0;
    plan->bound = holds ? first_failure(whole, factor) : whole->failed;
}
