#include "cli/commands/find/doubts.h"

#include "cli/base/memory.h"

static size_t index_of(const struct doubts *doubts, struct order order)
{
    size_t index = 0;
    while (index < doubts->count && !confirm_is_same_point(&doubts->items[index].order, &order))
        index++;
    return index;
}

struct doubt doubts_about(const struct doubts *doubts, struct order order)
{
    size_t index = index_of(doubts, order);
    return index < doubts->count ? doubts->items[index] : (struct doubt){.order = order};
}

void doubts_set(struct doubts *doubts, struct doubt doubt)
{
    size_t index = index_of(doubts, doubt.order);
    doubts->items = xgrow(doubts->items, doubts->count, &doubts->capacity, sizeof doubt);
    doubts->count += index == doubts->count;
    doubts->items[index] = doubt;
}

/* Others may have taken the processors that it needed to get further. */
static bool was_slowed(const struct record *record, bool had_company)
{
    return had_company && record->seen.timed_out && record->verdict != VERDICT_OOM;
}

const char *doubts_outcome(const struct record *record, bool had_company)
{
    return verdict_name(was_slowed(record, had_company) ? VERDICT_TIMEOUT : record->verdict);
}

bool doubts_is_odd(const struct record *record, bool had_company)
{
    return was_slowed(record, had_company) ||
           (!verdict_passed(record->verdict) && record->verdict != VERDICT_OOM);
}
