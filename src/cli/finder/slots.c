#include "cli/finder/slots.h"

#include "cli/base/memory.h"
#include "cli/finder/progress.h"
#include "cli/process/awake.h"

#include <stdlib.h>
#include <sys/param.h>

#define HOST_LOOK_NS (200 * MS_NS)

void slots_drop(struct slot *slot, const char *why)
{
    if (slot && !slot->why_dropped) {
        slot->why_dropped = why;
        slot->attempt.run.must_stop = true;
    }
}

void slots_drop_all(struct slots *slots, const struct search *search, const char *why)
{
    for (EACH_SLOT(slot, slots))
        if (*slot && (!search || (*slot)->search == search))
            slots_drop(*slot, why);
}

size_t slots_count(const struct slots *slots, const struct search *search)
{
    size_t count = 0;
    for (EACH_SLOT(slot, slots))
        count += *slot && (*slot)->search == search;
    return count;
}

void slots_free(struct slot *slot)
{
    runner_forget_trace(&slot->attempt);
    free(slot);
}

void slots_start(struct slots *slots, struct search *search, const struct jobs *jobs,
                 struct order order, enum slot_start how, struct warm *warm)
{
    size_t index = 0;
    while (slots->items[index])
        index++;
    struct slot *slot = xcalloc(1, sizeof *slot);
    struct attempt *attempt = &slot->attempt;
    slot->search = search;
    slot->patience_ns = warmth_patience_ns(search, slots->longest_ns);
    if (jobs->cards) {
        attempt->card = cards_find(&search->cards, jobs->cards[index].card->uuid);
        attempt->visible = jobs->cards[index].visible;
    }
    attempt->record.order = order;
    for (EACH_SLOT(other, slots))
        attempt->record.is_extra |= *other && (*other)->search == search &&
                                    !(*other)->why_dropped && !(*other)->attempt.record.is_extra;
    attempt->is_on_larger_card = how == SLOT_ON_LARGER_CARD;
    attempt->run.warm = how == SLOT_WARM ? warm : NULL;
    attempt->run.is_weighed = jobs->most > 1;
    attempt->run.owner = &slots->items[index];
    if (!runner_start(search, attempt, &slots->pool)) {
        slots_free(slot);
        return;
    }
    if (!attempt->record.is_warm && !attempt->is_on_larger_card)
        slot->comparison = warmth_compare_with(search, &order);
    slots->items[index] = slot;
    for (EACH_SLOT(other, slots))
        if (*other)
            (*other)->had_company |= slots->pool.count > 1;
}

static void follow(struct slot *slot)
{
    struct attempt *attempt = &slot->attempt;
    const struct observation *seen = &attempt->run.seen;
    runner_follow(attempt);
    warmth_follow(&slot->comparison, seen);
    uint64_t activity = seen->activity + seen->allocations + attempt->run.transcript.total_bytes;
    if (activity != slot->activity)
        slot->active_ns = attempt->record.elapsed_ns;
    slot->activity = activity;
    /* After a refusal, a hang is the program's own, and has its own verdict. */
    if (attempt->record.is_warm && attempt->run.phase == RUN_GOING && !seen->refusals &&
        attempt->record.elapsed_ns - slot->active_ns > slot->patience_ns)
        slot->is_hung = attempt->run.must_stop = true;
}

static uint64_t start_ns(const struct slot *slot)
{
    return slot->attempt.run.deadline.start_ns;
}

struct slot *slots_turn(struct slots *slots, const struct jobs *jobs)
{
    struct trial_run *run = pool_turn(&slots->pool);
    struct slot *over = NULL, *oldest = NULL, *newest = NULL;
    if (run) {
        struct slot **place = run->owner;
        follow(over = *place);
        slots->longest_ns = MAX(slots->longest_ns, over->attempt.record.elapsed_ns);
        *place = NULL;
    }
    size_t count = 0;
    for (EACH_SLOT(each, slots)) {
        struct slot *slot = *each;
        if (slot)
            follow(slot);
        if (!slot || slot->why_dropped)
            continue;
        oldest = oldest && start_ns(oldest) <= start_ns(slot) ? oldest : slot;
        newest = newest && start_ns(newest) > start_ns(slot) ? newest : slot;
        count++;
    }
    if (oldest)
        progress_show(oldest->search, &oldest->attempt, count - 1);
    if (count > 1 && awake_now_ns() - slots->looked_ns >= HOST_LOOK_NS) {
        slots->looked_ns = awake_now_ns();
        if (jobs_are_crowded(jobs))
            slots_drop(newest, "the host is short of memory");
    }
    return over;
}
