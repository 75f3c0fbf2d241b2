#include "cli/trial/observation.h"

#include "common/sys.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Ranks that wait for one that was refused would otherwise use up the whole timeout. */
#define STALL_NS (60 * SECOND_NS)

#define F(key, member) FIELD(struct observation, key, member)
#define OPTIONAL(key, member) OPTIONAL_FIELD(struct observation, key, member)
#define HOLDER(i)                                                \
    OPTIONAL("holders.items[" #i "].pid", holders.items[i].pid), \
        OPTIONAL("holders.items[" #i "].peak_bytes", holders.items[i].peak_bytes)
const struct field observation_fields[] = {
    F("exited", exited),
    F("status", status),
    F("start_code", start_code),
    F("start_error", start_error),
    F("reached", reached),
    F("holding", holding),
    F("timed_out", timed_out),
    F("was_stepping", was_stepping),
    F("attached", attached),
    F("workers", workers),
    F("allocations", allocations),
    F("refusals", refusals),
    F("driver_refusals", driver_refusals),
    F("left_refused", left_refused),
    F("died_refused", died_refused),
    F("peak_bytes", peak_bytes),
    F("device", device),
    F("steps", steps),
    F("activity", activity),
    F("detected", detected),
    F("step_seconds", step_seconds),
    F("step_spread", step_spread),
    F("speed_error", speed_error),
    F("launches_per_step", launches_per_step),
    F("rise_bytes_per_step", rise_bytes_per_step),
    F("messages.gpu_oom", messages.gpu_oom),
    F("messages.any_oom", messages.any_oom),
    F("messages.killed", messages.killed),
    F("unsupported", notes.unsupported),
    F("not_modelled", notes.not_modelled),
    F("data_dependent", notes.data_dependent),
    F("byte_read", notes.byte_read),
    F("static_runtime", notes.static_runtime),
    F("cleaned_up", cleaned_up),
    F("survivors", survivors),
    F("memory_missing", memory_missing),
    OPTIONAL("notes.framework", notes.framework),
    OPTIONAL("notes.guess_read", notes.guess_read),
    OPTIONAL("slow_lines", slow_lines),
    OPTIONAL("ran_enough", ran_enough),
    OPTIONAL("launches", launches),
    OPTIONAL("idle_steps", idle_steps),
    OPTIONAL("messages.mention", messages.mention),
    OPTIONAL("messages.error", messages.error),
    OPTIONAL("torch.is_seen", torch.is_seen),
    OPTIONAL("torch.is_blind", torch.is_blind),
    OPTIONAL("torch.sees_tensors", torch.sees_tensors),
    OPTIONAL("torch.backward_passes", torch.backward_passes),
    OPTIONAL("torch.optimizer_steps", torch.optimizer_steps),
    OPTIONAL("torch.updates", torch.updates),
    OPTIONAL("torch.live_peak_bytes", torch.live_peak_bytes),
    OPTIONAL("torch.wanted_bytes", torch.wanted_bytes),
    OPTIONAL("torch.ooms", torch.ooms),
    OPTIONAL("refusal.unmet", refusal.unmet),
    OPTIONAL("refusal.first_unmet_bytes", refusal.first_unmet_bytes),
    OPTIONAL("refusal.unmet_rounds", refusal.unmet_rounds),
    OPTIONAL("refusal.only_backed_off", refusal.only_backed_off),
    OPTIONAL("refusal.bytes", refusal.bytes),
    OPTIONAL("refusal.wanted_bytes", refusal.wanted_bytes),
    OPTIONAL("refusal.device", refusal.device),
    OPTIONAL("refusal.is_context", refusal.is_context),
    OPTIONAL("refusal.is_managed", refusal.is_managed),
    OPTIONAL("refusal.is_self_imposed", refusal.is_self_imposed),
    OPTIONAL("refusal.work_followed", refusal.work_followed),
    OPTIONAL("refusal.is_long_past", refusal.is_long_past),
    OPTIONAL("refusal.recurs", refusal.recurs),
    OPTIONAL("refusal.neighbour", refusal.neighbour),
    OPTIONAL("memory.floor_bytes", memory.floor_bytes),
    OPTIONAL("memory.high_floor_bytes", memory.high_floor_bytes),
    OPTIONAL("memory.managed_bytes", memory.managed_bytes),
    OPTIONAL("memory.asked_free", memory.asked_free),
    OPTIONAL("memory.is_growing", memory.is_growing),
    OPTIONAL("memory.uneven.low_bytes", memory.uneven.low_bytes),
    OPTIONAL("memory.uneven.high_bytes", memory.uneven.high_bytes),
    OPTIONAL("memory.uneven.most_bytes", memory.uneven.most_bytes),
    OPTIONAL("memory.uneven.expected_bytes", memory.uneven.expected_bytes),
    OPTIONAL("memory.reserved_bytes", memory.reserved_bytes),
    OPTIONAL("memory.step_peak_bytes", memory.step_peak_bytes),
    OPTIONAL("memory.largest_bytes", memory.largest_bytes),
    OPTIONAL("memory.outside_bytes", memory.outside_bytes),
    OPTIONAL("memory.pass_peak_bytes", memory.pass_peak_bytes),
    OPTIONAL("memory.requested_peak_bytes", memory.requested_peak_bytes),
    OPTIONAL("memory.largest_request_bytes", memory.largest_request_bytes),
    OPTIONAL("holders.count", holders.count),
    OPTIONAL("holders.is_crowded", holders.is_crowded),
    OPTIONAL("early_writes.bytes", early_writes.bytes),
    OPTIONAL("early_writes.path", early_writes.path),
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
    if (node->early_writes.bytes > total->early_writes.bytes)
        total->early_writes = node->early_writes;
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
    KEEP_FIRST(messages.error);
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
