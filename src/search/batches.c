#include "search/batches.h"

#include <inttypes.h>
#include <stdio.h>

static void list_if_allowed(struct batch_set *set, struct batch_rules rules, uint64_t batch)
{
    if (batch >= rules.min && batch <= rules.max && batch % rules.multiple_of == 0)
        set->listed[set->count++] = (uint32_t)batch;
}

static void list_divisors(struct batch_set *set, struct batch_rules rules)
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

int batch_set_init(struct batch_set *set, struct batch_rules rules, struct error *error)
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

    *set = (struct batch_set){.capped = rules.max || rules.divides};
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

uint64_t batch_at(const struct batch_set *set, uint64_t rank)
{
    return set->stride ? set->first + (rank - 1) * set->stride : set->listed[rank - 1];
}

uint64_t batch_rank(const struct batch_set *set, uint64_t batch)
{
    uint64_t low = 0, high = set->count;
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (batch_at(set, middle) <= batch)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

bool batch_allowed(const struct batch_set *set, uint64_t batch)
{
    uint64_t rank = batch_rank(set, batch);
    return rank && batch_at(set, rank) == batch;
}
