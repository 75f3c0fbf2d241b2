#include "cli/finder/slots.h"

#include "cli/base/memory.h"
#include "cli/finder/progress.h"
#include "cli/process/awake.h"

#include <stdlib.h>

#define HOST_LOOK_NS (200 * MS_NS)

void slots_drop(struct slot *slot, const char *why)
{
    if (slot && !slot->why_dropped) {
        slot->why_dropped = why;
        slot->attempt.run.must_stop = true;
    }
}

void slots_drop_all(struct slots *slots, const char *why)
{
    for (EACH_SLOT(slot, slots))
        slots_drop(*slot, why);
}

void slots_start(struct slots *slots, struct search *search, const struct jobs *jobs,
                 struct order order, struct warm *warm)
{
    size_t index = 0;
    while (slots->items[index])
        index++;
    struct slot *slot = xcalloc(1, sizeof *slot);
    struct attempt *attempt = &slot->attempt;
    if (jobs->cards) {
        attempt->card = jobs->cards[index].card;
        attempt->visible = jobs->cards[index].visible;
    }
    attempt->record.order = order;
    for (EACH_SLOT(other, slots))
        attempt->record.is_extra |=
            *other && !(*other)->why_dropped && !(*other)->attempt.record.is_extra;
    attempt->run.warm = warm;
    attempt->run.is_weighed = jobs->most > 1;
    attempt->run.owner = &slots->items[index];
    if (!runner_start(search, attempt, &slots->pool)) {
        free(slot);
        return;
    }
    if (!attempt->record.is_warm)
        slot->comparison = warmth_compare_with(search, &order);
    slots->items[index] = slot;
    for (EACH_SLOT(other, slots))
        if (*other)
            (*other)->had_company |= slots->pool.count > 1;
}

static void follow(struct slot *slot, const struct search *search)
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
        attempt->record.elapsed_ns - slot->active_ns > warmth_patience_ns(search))
        slot->is_hung = attempt->run.must_stop = true;
}

static uint64_t start_ns(const struct slot *slot)
{
    return slot->attempt.run.deadline.start_ns;
}

struct slot *slots_turn(struct slots *slots, const struct search *search, const struct jobs *jobs)
{
    struct trial_run *run = pool_turn(&slots->pool);
    struct slot *over = NULL, *oldest = NULL, *newest = NULL;
    if (run) {
        struct slot **place = run->owner;
        follow(over = *place, search);
        *place = NULL;
    }
    size_t count = 0;
    for (EACH_SLOT(each, slots)) {
        struct slot *slot = *each;
        if (slot)
            follow(slot, search);
        if (!slot || slot->why_dropped)
            continue;
        oldest = oldest && start_ns(oldest) <= start_ns(slot) ? oldest : slot;
        newest = newest && start_ns(newest) > start_ns(slot) ? newest : slot;
        count++;
    }
    if (oldest)
        progress_show(&oldest->attempt.record, &oldest->attempt.run, count - 1);
    if (count > 1 && awake_now_ns() - slots->looked_ns >= HOST_LOOK_NS) {
        slots->looked_ns = awake_now_ns();
        if (jobs_are_crowded(jobs))
            slots_drop(newest, "the host is short of memory");
    }
    return over;
}
