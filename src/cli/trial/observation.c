#include "cli/trial/observation.h"

#include "common/sys.h"

#include <stdio.h>

/* Ranks that wait for one that was refused would otherwise use up the whole timeout. */
#define STALL_NS (60 * SECOND_NS)

#define F(member) FIELD(struct observation, member)
#define NOTE(member) FIELD_AS(struct observation, notes.member, #member, false)
#define LATER(member) FIELD_AS(struct observation, member, #member, true)
const struct field observation_fields[] = {
    F(exited),
    F(status),
    F(start_code),
    F(start_error),
    F(reached),
    F(holding),
    F(timed_out),
    F(was_stepping),
    F(attached),
    F(workers),
    F(allocations),
    F(refusals),
    F(driver_refusals),
    F(left_refused),
    F(died_refused),
    F(peak_bytes),
    F(device),
    F(steps),
    F(activity),
    F(detected),
    F(step_seconds),
    F(step_spread),
    F(speed_error),
    F(launches_per_step),
    F(rise_bytes_per_step),
    F(messages.gpu_oom),
    F(messages.any_oom),
    F(messages.killed),
    NOTE(unsupported),
    NOTE(not_modelled),
    NOTE(data_dependent),
    NOTE(byte_read),
    NOTE(static_runtime),
    F(cleaned_up),
    F(survivors),
    F(memory_missing),
    LATER(slow_lines),
    {0},
};

#define COPY(member) snprintf(total->member, sizeof total->member, "%s", node->member)
#define KEEP_FIRST(member) ((void)(*total->member || COPY(member)))

void observation_merge(struct observation *total, const struct observation *node)
{
    if (!total->status)
        total->status = node->status;
    if (!total->start_code)
        total->start_code = node->start_code;
    total->attached += node->attached;
    total->workers += node->workers;
    total->allocations += node->allocations;
    total->refusals += node->refusals;
    total->driver_refusals += node->driver_refusals;
    total->left_refused += node->left_refused;
    total->activity += node->activity;
    total->slow_lines += node->slow_lines;
    total->survivors += node->survivors;
    total->holding |= node->holding;
    total->died_refused |= node->died_refused;
    total->detected |= node->detected;
    total->notes.byte_read |= node->notes.byte_read;
    total->notes.static_runtime |= node->notes.static_runtime;
    total->memory_missing |= node->memory_missing;
    if (node->peak_bytes > total->peak_bytes) {
        total->peak_bytes = node->peak_bytes;
        COPY(device);
    }
    if (node->steps && (!total->steps || node->steps < total->steps)) {
        total->steps = node->steps;
        total->launches_per_step = node->launches_per_step;
    }
    if (node->step_seconds > total->step_seconds) {
        total->step_seconds = node->step_seconds;
        total->step_spread = node->step_spread;
        total->speed_error = node->speed_error;
    }
    if (node->rise_bytes_per_step > total->rise_bytes_per_step)
        total->rise_bytes_per_step = node->rise_bytes_per_step;
    KEEP_FIRST(start_error);
    KEEP_FIRST(messages.gpu_oom);
    KEEP_FIRST(messages.any_oom);
    KEEP_FIRST(messages.killed);
    KEEP_FIRST(notes.unsupported);
    KEEP_FIRST(notes.not_modelled);
    KEEP_FIRST(notes.data_dependent);
}

bool observation_is_final(struct observation *seen, struct deadline *deadline, uint64_t now_ns)
{
    if (seen->exited || (seen->reached && !seen->holding))
        return true;
    if (seen->steps != deadline->steps)
        deadline->stepped_ns = now_ns;
    if (seen->activity != deadline->activity || !seen->left_refused || !deadline->active_ns)
        deadline->active_ns = now_ns;
    deadline->steps = seen->steps;
    deadline->activity = seen->activity;

    bool stalled = now_ns - deadline->active_ns >= STALL_NS;
    seen->timed_out = stalled || now_ns - deadline->start_ns >= deadline->timeout_ns;
    seen->was_stepping = seen->timed_out && !stalled && seen->steps &&
                         now_ns - deadline->stepped_ns < deadline->timeout_ns / 4;
    return seen->timed_out;
}
