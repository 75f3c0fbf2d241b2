#include "cli/trial/observation.h"

#include "common/sys.h"

#include <string.h>
#include <sys/param.h>

/* Ranks that wait for one that was refused would otherwise use up the whole timeout. */
#define STALL_NS (60 * SECOND_NS)

#define F(key, ...) FIELD(struct observation, key, __VA_ARGS__)
#define OPTIONAL(key, ...) OPTIONAL_FIELD(struct observation, key, __VA_ARGS__)
#define HOLDER(i)                                                \
    OPTIONAL("holders.items[" #i "].pid", holders.items[i].pid), \
        OPTIONAL("holders.items[" #i "].peak_bytes", holders.items[i].peak_bytes)
const struct field observation_fields[] = {
    F("exited", exited),
    F("status", status, MERGE_FIRST),
    F("start_code", start_code, MERGE_FIRST),
    F("start_error", start_error, MERGE_FIRST),
    F("reached", reached),
    F("holding", holding, MERGE_MOST),
    F("timed_out", timed_out),
    F("was_stepping", was_stepping),
    F("attached", attached, MERGE_SUM),
    F("workers", workers, MERGE_SUM),
    F("allocations", allocations, MERGE_SUM),
    F("refusals", refusals, MERGE_SUM),
    F("driver_refusals", driver_refusals, MERGE_SUM),
    F("left_refused", left_refused, MERGE_SUM),
    F("died_refused", died_refused, MERGE_MOST),
    F("peak_bytes", peak_bytes),
    F("device", device),
    F("steps", steps),
    F("activity", activity, MERGE_SUM),
    F("detected", detected, MERGE_MOST),
    F("step_seconds", step_seconds),
    F("step_spread", step_spread),
    F("speed_error", speed_error),
    F("launches_per_step", launches_per_step),
    F("rise_bytes_per_step", rise_bytes_per_step),
    F("messages.gpu_oom", messages.gpu_oom, MERGE_FIRST),
    F("messages.any_oom", messages.any_oom, MERGE_FIRST),
    F("messages.killed", messages.killed, MERGE_FIRST),
    F("unsupported", notes.unsupported, MERGE_FIRST),
    F("not_modelled", notes.not_modelled, MERGE_FIRST),
    F("data_dependent", notes.data_dependent, MERGE_FIRST),
    F("byte_read", notes.byte_read, MERGE_MOST),
    F("static_runtime", notes.static_runtime, MERGE_MOST),
    F("cleaned_up", cleaned_up),
    F("survivors", survivors, MERGE_SUM),
    F("memory_missing", memory_missing, MERGE_MOST),
    OPTIONAL("notes.framework", notes.framework, MERGE_FIRST),
    OPTIONAL("notes.guess_read", notes.guess_read, MERGE_MOST),
    OPTIONAL("notes.card_read", notes.card_read, MERGE_MOST),
    OPTIONAL("slow_lines", slow_lines, MERGE_SUM),
    OPTIONAL("ran_enough", ran_enough, MERGE_MOST),
    OPTIONAL("launches", launches, MERGE_SUM),
    OPTIONAL("idle_steps", idle_steps, MERGE_SUM),
    OPTIONAL("messages.mention", messages.mention, MERGE_FIRST),
    OPTIONAL("messages.error", messages.error, MERGE_FIRST),
    OPTIONAL("torch.is_seen", torch.is_seen, MERGE_MOST),
    OPTIONAL("torch.is_blind", torch.is_blind, MERGE_MOST),
    OPTIONAL("torch.sees_tensors", torch.sees_tensors, MERGE_MOST),
    OPTIONAL("torch.backward_passes", torch.backward_passes),
    OPTIONAL("torch.optimizer_steps", torch.optimizer_steps),
    OPTIONAL("torch.updates", torch.updates),
    OPTIONAL("torch.live_peak_bytes", torch.live_peak_bytes, MERGE_MOST),
    OPTIONAL("torch.wanted_bytes", torch.wanted_bytes, MERGE_MOST),
    OPTIONAL("torch.ooms", torch.ooms, MERGE_SUM),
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
    OPTIONAL("memory.managed_bytes", memory.managed_bytes, MERGE_MOST),
    OPTIONAL("memory.asked_free", memory.asked_free, MERGE_MOST),
    OPTIONAL("memory.is_growing", memory.is_growing, MERGE_MOST),
    OPTIONAL("memory.uneven.spread", memory.uneven.spread, MERGE_MOST),
    OPTIONAL("memory.uneven.low_bytes", memory.uneven.low_bytes),
    OPTIONAL("memory.uneven.high_bytes", memory.uneven.high_bytes),
    OPTIONAL("memory.uneven.most_bytes", memory.uneven.most_bytes),
    OPTIONAL("memory.uneven.expected_bytes", memory.uneven.expected_bytes),
    OPTIONAL("memory.uneven.tail", memory.uneven.tail),
    OPTIONAL("memory.is_climbing", memory.is_climbing),
    OPTIONAL("memory.needs.usual_bytes", memory.needs.usual_bytes),
    OPTIONAL("memory.needs.most_bytes", memory.needs.most_bytes),
    OPTIONAL("memory.reserved_bytes", memory.reserved_bytes),
    OPTIONAL("memory.step_peak_bytes", memory.step_peak_bytes),
    OPTIONAL("memory.largest_bytes", memory.largest_bytes),
    OPTIONAL("memory.outside_bytes", memory.outside_bytes, MERGE_FIRST),
    OPTIONAL("memory.pass_peak_bytes", memory.pass_peak_bytes, MERGE_MOST),
    OPTIONAL("memory.requested_peak_bytes", memory.requested_peak_bytes, MERGE_MOST),
    OPTIONAL("memory.largest_request_bytes", memory.largest_request_bytes, MERGE_MOST),
    OPTIONAL("holders.count", holders.count),
    OPTIONAL("holders.is_crowded", holders.is_crowded),
    OPTIONAL("early_writes.bytes", early_writes.bytes),
    OPTIONAL("early_writes.path", early_writes.path),
    OPTIONAL("miniature.changed_late", miniature.changed[CHANGE_LATE], MERGE_MOST),
    OPTIONAL("miniature.late_pass", miniature.late_pass, MERGE_MOST),
    OPTIONAL("miniature.changed_trims", miniature.changed[CHANGE_TRIMS], MERGE_MOST),
    OPTIONAL("miniature.changed_epochs", miniature.changed[CHANGE_EPOCHS], MERGE_MOST),
    OPTIONAL("miniature.changed_samples", miniature.changed[CHANGE_SAMPLES], MERGE_MOST),
    OPTIONAL("miniature.changed_run", miniature.changed[CHANGE_RUN], MERGE_MOST),
    OPTIONAL("miniature.loaders", miniature.loaders, MERGE_FIRST),
    OPTIONAL("miniature.has_only_learnt", miniature.has_only_learnt, MERGE_MOST),
    OPTIONAL("miniature.has_unused_loader", miniature.has_unused_loader, MERGE_MOST),
    OPTIONAL("miniature.has_optimizer", miniature.has_optimizer, MERGE_MOST),
    OPTIONAL("miniature.samples_are_alike", miniature.samples_are_alike, MERGE_MOST),
    OPTIONAL("miniature.has_met_largest", miniature.has_met_largest, MERGE_MOST),
    OPTIONAL("miniature.unseen_factor", miniature.unseen_factor, MERGE_MOST),
    OPTIONAL("miniature.usual_share", miniature.usual_share, MERGE_MOST),
    OPTIONAL("miniature.run_steps", miniature.run_steps, MERGE_MOST),
    OPTIONAL("miniature.has_evaluated", miniature.has_evaluated, MERGE_MOST),
    OPTIONAL("miniature.piles_up", miniature.piles_up, MERGE_MOST),
    OPTIONAL("miniature.early_evaluation_bytes", miniature.early_evaluation_bytes, MERGE_MOST),
    OPTIONAL("miniature.saved_at", miniature.saved_at, MERGE_MOST),
    OPTIONAL("miniature.loads", miniature.loads, MERGE_MOST),
    OPTIONAL("miniature.was_run_again", miniature.was_run_again, MERGE_MOST),
    OPTIONAL("miniature.has_resumed", miniature.has_resumed, MERGE_MOST),
    OPTIONAL("miniature.failed_in", miniature.failed_in, MERGE_FIRST),
    OPTIONAL("miniature.length.epoch_batches", miniature.length.epoch_batches),
    OPTIONAL("miniature.length.first_batches", miniature.length.first_batches),
    OPTIONAL("miniature.length.told_batches", miniature.length.told_batches),
    OPTIONAL("miniature.length.epochs", miniature.length.epochs),
    OPTIONAL("miniature.length.batches", miniature.length.batches),
    OPTIONAL("miniature.length.passes", miniature.length.passes),
    OPTIONAL("miniature.length.is_irregular", miniature.length.is_irregular),
    OPTIONAL("predicted.step_seconds", predicted.step_seconds),
    OPTIONAL("predicted.host_seconds", predicted.host_seconds),
    OPTIONAL("predicted.passes", predicted.passes),
    OPTIONAL("predicted.updates", predicted.updates),
    OPTIONAL("predicted.mean_share", predicted.mean_share),
    OPTIONAL("predicted.samples", predicted.samples),
    OPTIONAL("predicted.why_not", predicted.why_not),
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

/* The process that is furthest behind speaks, and the slowest. */
static void merge_steps(struct observation *total, const struct observation *node)
{
    uint64_t passes = node->torch.backward_passes;
    if (total->torch.backward_passes ? passes && passes < total->torch.backward_passes
                                     : passes || node->torch.updates) {
        total->torch.backward_passes = passes;
        total->torch.optimizer_steps = node->torch.optimizer_steps;
        total->torch.updates = node->torch.updates;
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
static bool has_worse_memory(const struct observation *node, const struct observation *total)
{
    const struct memory_seen *own = &node->memory, *kept = &total->memory;
    if (node->rise_bytes_per_step != total->rise_bytes_per_step)
        return node->rise_bytes_per_step > total->rise_bytes_per_step;
    return own->uneven.most_bytes != kept->uneven.most_bytes
               ? own->uneven.most_bytes > kept->uneven.most_bytes
               : own->floor_bytes > kept->floor_bytes;
}

void observation_merge(struct observation *total, const struct observation *node)
{
    struct observation other = *node;
    if (has_worse_memory(node, total)) {
        other.memory = total->memory;
        total->memory = node->memory;
        total->rise_bytes_per_step = node->rise_bytes_per_step;
    }
    fields_merge(observation_fields, total, &other);
    merge_steps(total, node);
    merge_refusal(&total->refusal, &node->refusal);
    if (node->early_writes.bytes > total->early_writes.bytes)
        total->early_writes = node->early_writes;
    bool is_fuller = node->peak_bytes > total->peak_bytes;
    if (node->holders.count &&
        (*total->refusal.device ? strcmp(total->refusal.device, node->refusal.device) == 0
                                : is_fuller))
        total->holders = node->holders;
    if (is_fuller) {
        total->peak_bytes = node->peak_bytes;
        memcpy(total->device, node->device, sizeof node->device);
    }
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
