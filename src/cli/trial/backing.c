#include "cli/trial/backing.h"

#include "common/sys.h"

#include <sys/param.h>

#define BURST_NS (2 * MS_NS)

static uint64_t spend(struct backing *backing, uint64_t steps)
{
    steps = MIN(steps, backing->spare_launches);
    backing->spare_launches -= steps;
    return steps;
}

static uint64_t begin_counter(struct backing *backing, uint64_t launched, uint64_t time_ns)
{
    /* An epoch may be only a step or two long. */
    uint64_t steps = launched ? MIN(backing->held_steps, 2) : 0;
    *backing = (struct backing){backing->work, time_ns, .held_steps = launched > 0,
                                .spare_launches = launched - (launched > 0), .may_idle = true};
    return steps;
}

uint64_t backing_take(struct backing *backing, struct gpu_work work, uint64_t steps,
                      bool begins_anew, uint64_t time_ns)
{
    uint64_t launched = work.launches - backing->work.launches;
    bool is_in_burst = time_ns - backing->burst_ns <= BURST_NS;
    backing->work = work;
    /* A counter that has stood idle may be another bar's, whose number happens to be higher. */
    if ((backing->is_idle && launched) ||
        (begins_anew && !(is_in_burst && backing->is_proven && !launched)))
        return begin_counter(backing, launched, time_ns);

    if (launched) {
        uint64_t held_steps = backing->held_steps;
        uint64_t spare_launches = launched + (is_in_burst ? backing->spare_launches : 0);
        *backing = (struct backing){work, time_ns, .spare_launches = spare_launches,
                                    .is_proven = true, .may_idle = true};
        return held_steps + spend(backing, steps);
    }
    if (!is_in_burst && !backing->may_idle) {
        *backing = (struct backing){work, .is_idle = true};
        return 0;
    }
    if (is_in_burst)
        backing->burst_ns = time_ns;
    else
        backing->may_idle = false;
    if (backing->is_proven)
        return spend(backing, steps);
    backing->held_steps += spend(backing, is_in_burst ? steps : 1);
    return 0;
}
