#include "cli/trial/observation.h"

#include "common/sys.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Ranks that wait for one that was refused would otherwise use up the whole timeout. */
#define STALL_NS (60 * SECOND_NS)

#define F(member) FIELD(struct observation, member)
#define NOTE(member) FIELD_AS(struct observation, notes.member, #member, false)
#define LATER(member) FIELD_AS(struct observation, member, #member, true)
#define HOLDER(i) LATER(holders.items[i].pid), LATER(holders.items[i].peak_bytes)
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
    LATER(notes.framework),
    LATER(notes.guess_read),
    LATER(slow_lines),
    LATER(ran_enough),
    LATER(launches),
    LATER(idle_steps),
    LATER(messages.mention),
    LATER(torch.is_seen),
    LATER(torch.is_blind),
    LATER(torch.sees_tensors),
    LATER(torch.backward_passes),
    LATER(torch.optimizer_steps),
    LATER(torch.updates),
    LATER(torch.live_peak_bytes),
    LATER(torch.wanted_bytes),
    LATER(torch.ooms),
    LATER(refusal.unmet),
    LATER(refusal.first_unmet_bytes),
    LATER(refusal.unmet_rounds),
    LATER(refusal.only_backed_off),
    LATER(refusal.bytes),
    LATER(refusal.wanted_bytes),
    LATER(refusal.device),
    LATER(refusal.is_context),
    LATER(refusal.is_managed),
    LATER(refusal.is_self_imposed),
    LATER(refusal.work_followed),
    LATER(refusal.is_long_past),
    LATER(refusal.recurs),
    LATER(refusal.neighbour),
    LATER(memory.floor_bytes),
    LATER(memory.high_floor_bytes),
    LATER(memory.managed_bytes),
    LATER(memory.asked_free),
    LATER(memory.is_growing),
    LATER(memory.uneven.low_bytes),
    LATER(memory.uneven.high_bytes),
    LATER(memory.uneven.most_bytes),
    LATER(memory.uneven.expected_bytes),
    LATER(memory.reserved_bytes),
    LATER(memory.step_peak_bytes),
    LATER(memory.largest_bytes),
    LATER(memory.outside_bytes),
    LATER(memory.pass_peak_bytes),
    LATER(memory.requested_peak_bytes),
    LATER(memory.largest_request_bytes),
    LATER(holders.count),
    LATER(holders.is_crowded),
    HOLDER(0),
    HOLDER(1),
    HOLDER(2),
    HOLDER(3),
    HOLDER(4),
    HOLDER(5),
    HOLDER(6),
    HOLDER(7),
    {0},
};

#define COPY(member) snprintf(total->member, sizeof total->member, "%s", node->member)
#define KEEP_FIRST(member) ((void)(*total->member || COPY(member)))

static void merge_torch(struct torch_seen *total, const struct torch_seen *node)
{
    total->is_seen |= node->is_seen;
    total->is_blind |= node->is_blind;
    total->sees_tensors |= node->sees_tensors;
    total->ooms += node->ooms;
    total->live_peak_bytes = MAX(total->live_peak_bytes, node->live_peak_bytes);
    total->wanted_bytes = MAX(total->wanted_bytes, node->wanted_bytes);
    bool is_behind = node->backward_passes && node->backward_passes < total->backward_passes;
    if (is_behind || (!total->backward_passes && (node->backward_passes || node->updates))) {
        total->backward_passes = node->backward_passes;
        total->optimizer_steps = node->optimizer_steps;
        total->updates = node->updates;
    }
}

/* One that went without speaks before one that was only refused. */
static void merge_refusal(struct refusal_seen *total, const struct refusal_seen *node)
{
    if (!*node->device)
        return;
    struct refusal_seen other = *node;
    if (!*total->device || (node->unmet && (!total->unmet || total->is_long_past))) {
        other = *total;
        *total = *node;
    }
    if (!*other.device)
        return;
    total->unmet += other.unmet;
    total->unmet_rounds = MAX(total->unmet_rounds, other.unmet_rounds);
    total->only_backed_off &= other.only_backed_off;
    total->recurs |= other.recurs;
    total->is_long_past &= other.is_long_past || (total->unmet && !other.unmet);
    if (!*total->neighbour)
        memcpy(total->neighbour, other.neighbour, sizeof other.neighbour);
}

/* One that leaks faster speaks first, then one that is uneven, then the fuller. */
static void merge_memory(struct observation *total, const struct observation *node)
{
    struct memory_seen *kept = &total->memory, other = node->memory;
    bool is_worse = node->rise_bytes_per_step != total->rise_bytes_per_step
                        ? node->rise_bytes_per_step > total->rise_bytes_per_step
                    : other.uneven.most_bytes != kept->uneven.most_bytes
                        ? other.uneven.most_bytes > kept->uneven.most_bytes
                        : other.floor_bytes > kept->floor_bytes;
    if (is_worse) {
        other = *kept;
        *kept = node->memory;
        total->rise_bytes_per_step = node->rise_bytes_per_step;
    }
    kept->managed_bytes = MAX(kept->managed_bytes, other.managed_bytes);
    kept->outside_bytes = kept->outside_bytes ?: other.outside_bytes; /* with no step to go by */
    kept->pass_peak_bytes = MAX(kept->pass_peak_bytes, other.pass_peak_bytes);
    kept->requested_peak_bytes = MAX(kept->requested_peak_bytes, other.requested_peak_bytes);
    kept->largest_request_bytes = MAX(kept->largest_request_bytes, other.largest_request_bytes);
    kept->asked_free |= other.asked_free;
    kept->is_growing |= other.is_growing;
}

void observation_merge(struct observation *total, const struct observation *node)
{
    merge_torch(&total->torch, &node->torch);
    merge_memory(total, node);
    bool is_fuller = node->peak_bytes > total->peak_bytes;
    merge_refusal(&total->refusal, &node->refusal);
    if (node->holders.count &&
        (*total->refusal.device ? strcmp(total->refusal.device, node->refusal.device) == 0
                                : is_fuller))
        total->holders = node->holders;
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
    total->launches += node->launches;
    total->idle_steps += node->idle_steps;
    total->ran_enough |= node->ran_enough;
    total->slow_lines += node->slow_lines;
    total->survivors += node->survivors;
    total->holding |= node->holding;
    total->died_refused |= node->died_refused;
    total->detected |= node->detected;
    total->notes.byte_read |= node->notes.byte_read;
    total->notes.guess_read |= node->notes.guess_read;
    total->notes.static_runtime |= node->notes.static_runtime;
    total->memory_missing |= node->memory_missing;
    if (is_fuller) {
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
    KEEP_FIRST(start_error);
    KEEP_FIRST(messages.gpu_oom);
    KEEP_FIRST(messages.any_oom);
    KEEP_FIRST(messages.mention);
    KEEP_FIRST(messages.killed);
    KEEP_FIRST(notes.framework);
    KEEP_FIRST(notes.unsupported);
    KEEP_FIRST(notes.not_modelled);
    KEEP_FIRST(notes.data_dependent);
}

bool observation_is_final(struct observation *seen, struct deadline *deadline, uint64_t now_ns)
{
    if (seen->exited || (seen->reached && !seen->holding))
        return true;
    /* With no steps to count, anything launched will do. */
    uint64_t steps = seen->steps + seen->torch.backward_passes;
    if (steps ? steps != deadline->steps : seen->activity != deadline->activity)
        deadline->stepped_ns = now_ns;
    if (seen->activity != deadline->activity || !seen->left_refused || !deadline->active_ns)
        deadline->active_ns = now_ns;
    deadline->steps = steps;
    deadline->activity = seen->activity;

    bool stalled = now_ns - deadline->active_ns >= STALL_NS;
    seen->timed_out = stalled || now_ns - deadline->start_ns >= deadline->timeout_ns;
    seen->was_stepping = seen->timed_out && !stalled && (steps || seen->ran_enough) &&
                         now_ns - deadline->stepped_ns < deadline->timeout_ns / 4;
    return seen->timed_out;
}
