#include "search/sizes.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void list_if_allowed(struct sizes *set, struct batch_rules rules, uint64_t batch)
{
    if (batch >= rules.min && batch <= rules.max && batch % rules.multiple_of == 0)
        set->listed[set->count++] = (uint32_t)batch;
}

static void list_divisors(struct sizes *set, struct batch_rules rules)
{
    uint64_t factor = 1;
    for (; factor * factor < rules.divides; factor++)
        if (rules.divides % factor == 0)
            list_if_allowed(set, rules, factor);
    if (factor * factor > rules.divides)
        factor--;
    for (; factor >= 1; factor--)
        if (rules.divides % factor == 0)
            list_if_allowed(set, rules, rules.divides / factor);
}

int sizes_init(struct sizes *set, struct batch_rules rules, struct error *error)
{
    const struct {
        const char *flag;
        uint64_t value;
    } given[] = {{"--min-batch", rules.min},
                 {"--max-batch", rules.max},
                 {"--multiple-of", rules.multiple_of},
                 {"--divides", rules.divides}};
    char flags[128] = "";
    int length = 0;
    for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
        if (given[i].value > BATCH_MAX)
            return error_set(error, "%s %" PRIu64 " is too large: the most is %" PRIu64,
                             given[i].flag, given[i].value, BATCH_MAX);
        if (given[i].value)
            length += snprintf(flags + length, sizeof flags - (size_t)length, " %s %" PRIu64,
                               given[i].flag, given[i].value);
    }

    *set = (struct sizes){.capped = rules.max || rules.divides};
    rules.min = rules.min ?: 1;
    rules.max = rules.max ?: BATCH_MAX;
    rules.multiple_of = rules.multiple_of ?: 1;
    if (rules.divides) {
        list_divisors(set, rules);
    } else {
        set->stride = rules.multiple_of;
        set->first = (rules.min + set->stride - 1) / set->stride * set->stride;
        if (set->first <= rules.max)
            set->count = (rules.max - set->first) / set->stride + 1;
    }
    return set->count ? 0 : error_set(error, "no batch size obeys all of%s", flags);
}

uint64_t sizes_at(const struct sizes *set, uint64_t rank)
{
    return set->stride ? set->first + (rank - 1) * set->stride : set->listed[rank - 1];
}

uint64_t sizes_rank(const struct sizes *set, uint64_t batch)
{
    uint64_t low = 0, high = set->count;
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (sizes_at(set, middle) <= batch)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

uint64_t sizes_rank_near(const struct sizes *set, double batch)
{
    return sizes_rank(set, (uint64_t)fmin(fmax(batch, 0), (double)BATCH_MAX));
}

bool sizes_allow(const struct sizes *set, uint64_t batch)
{
    uint64_t rank = sizes_rank(set, batch);
    return rank && sizes_at(set, rank) == batch;
}

void sizes_multiples(struct sizes *multiples, const struct sizes *set, uint64_t factor)
{
    *multiples = (struct sizes){.capped = set->capped};
    if (!set->stride) {
        for (uint64_t i = 0; i < set->count; i++)
            if (set->listed[i] % factor == 0)
                multiples->listed[multiples->count++] = set->listed[i];
        return;
    }
    uint64_t stride = set->stride / sizes_common_factor(set->stride, factor) * factor;
    assert(stride);
    multiples->stride = stride;
    multiples->first = (set->first + stride - 1) / stride * stride;
    multiples->count = sizes_at(set, set->count) / stride + 1 - multiples->first / stride;
}

uint64_t sizes_multiple_above(const struct sizes *set, uint64_t batch, uint64_t factor)
{
    struct sizes multiples;
    sizes_multiples(&multiples, set, factor);
    uint64_t rank = sizes_rank(&multiples, batch);
    return rank < multiples.count ? sizes_at(&multiples, rank + 1) : 0;
}

uint64_t sizes_common_factor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
