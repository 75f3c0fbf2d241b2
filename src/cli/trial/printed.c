#include "cli/trial/printed.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <string.h>

#define INTERVALS_MAX 65536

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

static void advance(struct printed_steps *printed, uint64_t steps, uint64_t time_ns, bool timed)
{
    bool together = time_ns == printed->last_ns;
    timed = timed && printed->steps && printed->steps >= printed->skip_steps &&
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
    if (printed->steps && number == printed->previous)
        return; /* a progress bar, drawn again */
    printed->previous = number;
    printed->changes++;
    bool may_lag =
        processes > 1 && printed->changes <= processes * (printed->highest - printed->first + 1);
    if (printed->steps && number > printed->highest) {
        advance(printed, number - printed->highest, time_ns, true);
        printed->highest = number;
    } else if (!printed->steps || !may_lag) {
        advance(printed, 1, time_ns, false);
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
        advance(printed, 1, time_ns, true);
}
