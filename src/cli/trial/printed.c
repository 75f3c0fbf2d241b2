#include "cli/trial/printed.h"

#include "cli/base/memory.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>

#define INTERVALS_MAX 65536
/* Long enough to read what piled up while we were suspended. */
#define CATCHING_UP_NS (100 * MS_NS)

int printed_open(struct printed_steps *printed, const char *pattern, uint64_t skip_steps,
                 struct error *error)
{
    *printed = (struct printed_steps){.skip_steps = skip_steps};
    return pattern_open(&printed->pattern, pattern, error);
}

void printed_close(struct printed_steps *printed)
{
    pattern_close(&printed->pattern);
    free(printed->intervals);
}

static void drop_timing(struct printed_steps *printed)
{
    printed->interval_count = printed->timed_steps = 0;
    printed->last_was_timed = false;
}

void printed_time_anew(struct printed_steps *printed, uint64_t now_ns)
{
    drop_timing(printed);
    printed->untimed_until_ns = now_ns + CATCHING_UP_NS;
}

static uint64_t steps_that_count(struct printed_steps *printed, uint64_t steps, bool begins_anew,
                                 uint64_t time_ns)
{
    if (!printed->work.read)
        return steps;
    struct gpu_work work = time_ns == printed->line_ns ? printed->backing.work
                                                       : printed->work.read(printed->work.context);
    printed->line_ns = time_ns;
    /* What was counted before the first backward pass was evaluation, or the loading of weights. */
    if (work.trains && !printed->backing.work.trains) {
        printed->steps = printed->backing.held_steps = 0;
        drop_timing(printed);
        begins_anew = true;
    }
    return backing_take(&printed->backing, work, steps, begins_anew, time_ns);
}

uint64_t printed_final_steps(const struct printed_steps *printed)
{
    return printed->steps + printed->backing.held_steps;
}

static void advance(struct printed_steps *printed, uint64_t shown, uint64_t time_ns,
                    bool begins_anew)
{
    uint64_t steps = steps_that_count(printed, shown, begins_anew, time_ns);
    printed->all_steps += shown;
    bool together = time_ns == printed->last_ns;
    bool timed = !begins_anew && steps == shown && time_ns >= printed->untimed_until_ns &&
                 printed->steps && printed->steps >= printed->skip_steps &&
                 (!together || printed->last_was_timed);
    if (timed && !together && printed->interval_count < INTERVALS_MAX) {
        printed->intervals = xgrow(printed->intervals, printed->interval_count,
                                   &printed->interval_capacity, sizeof *printed->intervals);
        printed->intervals[printed->interval_count++] = (struct interval){0};
    }
    if (timed) {
        struct interval *last = &printed->intervals[printed->interval_count - 1];
        last->steps += steps;
        last->elapsed_ns += time_ns - printed->last_ns;
        printed->timed_steps += steps;
    }
    printed->steps += steps;
    printed->last_ns = time_ns;
    printed->last_was_timed = timed;
}

/* The first number counts as one step whatever it is, since a run may resume from a checkpoint. A
 * lower number is a new epoch, unless it may come from a rank that lags behind. */
static void take_number(struct printed_steps *printed, uint64_t number, uint64_t time_ns,
                        uint64_t processes)
{
    if (printed->all_steps && number == printed->previous)
        return; /* a progress bar, drawn again */
    printed->previous = number;
    printed->changes++;
    bool may_lag =
        processes > 1 && printed->changes <= processes * (printed->highest - printed->first + 1);
    if (printed->all_steps && number > printed->highest) {
        advance(printed, number - printed->highest, time_ns, false);
        printed->highest = number;
    } else if (!printed->all_steps || !may_lag) {
        advance(printed, 1, time_ns, true);
        printed->first = printed->highest = number;
        printed->changes = 1;
    }
}

/* Thousands may be grouped, as in "1,200". */
static bool read_number(const char *at, const char *end, uint64_t *number)
{
    char digits[16];
    size_t length = 0;
    for (; at < end && length < sizeof digits; at++)
        if (!strchr(" ,_", *at))
            digits[length++] = *at;
    return at == end && span_to_u64((struct span){digits, length}, number);
}

void printed_take(struct printed_steps *printed, const char *line, uint64_t time_ns,
                  uint64_t processes)
{
    struct span group;
    if (!pattern_match(&printed->pattern, line, &group))
        return;
    if (strstr(line, "[00:00<?") || strstr(line, "[00:00, ?"))
        return; /* tqdm, before its first step */
    uint64_t number;
    if (group.start && read_number(group.start, group.start + group.length, &number))
        take_number(printed, number, time_ns, processes);
    else
        advance(printed, 1, time_ns, !printed->all_steps);
}
