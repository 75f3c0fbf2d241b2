#include "cli/finder/log.h"

#include "cli/base/memory.h"
#include "cli/trial/transcript.h"
#include "cli/trial/verdict.h"

static uint64_t with_outside(const struct memory_seen *memory, uint64_t bytes)
{
    return bytes ? bytes + memory->outside_bytes : 0;
}

/* Live bytes are one process's, so they say little of a card that several share. */
static struct live live_of(const struct observation *seen)
{
    const struct memory_seen *memory = &seen->memory;
    if (seen->holders.count > 1)
        return (struct live){0};
    if (!seen->torch.live_peak_bytes)
        return (struct live){.peak_bytes = memory->requested_peak_bytes,
                             .largest_bytes = memory->largest_request_bytes};
    return (struct live){
        .is_tensors = true,
        .peak_bytes = with_outside(memory, seen->torch.live_peak_bytes),
        .pass_bytes = with_outside(memory, memory->pass_peak_bytes),
        .floor_bytes = with_outside(memory, memory->floor_bytes),
        .largest_bytes = memory->largest_bytes,
        .wanted_bytes = with_outside(memory, seen->torch.wanted_bytes),
    };
}

static bool went_on(const struct trial *trial)
{
    if (!verdict_passed(trial->verdict))
        return trial->order.goes_on;
    return trial->is_settled || (trial->order.goes_on && !trial->seen.miniature.has_only_learnt);
}

struct sample trial_sample(const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    bool timed = verdict_passed(trial->verdict) && seen->step_seconds > 0;
    bool is_error = trial->verdict == VERDICT_ERROR;
    return (struct sample){
        .batch = trial->order.batch,
        .verdict = trial->verdict,
        /* A context alone says nothing about the batch. */
        .peak_bytes = seen->allocations ? seen->peak_bytes : 0,
        .steps = seen->steps,
        .samples_per_second = timed ? (double)trial->order.batch / seen->step_seconds : 0,
        .step_spread = timed ? seen->step_spread : 0,
        .speed_error = timed ? seen->speed_error : 0,
        .launches_per_step = seen->launches_per_step,
        .rejected = is_error && verdict_may_be_rejection(seen),
        .live = live_of(seen),
        .error_id = is_error ? verdict_error_id(seen, trial->order.batch) : 0,
        .spread = seen->memory.uneven.spread,
        .asked_steps = trial->order.steps,
        .read_byte = trial->order.read_byte,
        .is_speculative = trial->order.is_speculative,
        .finished = seen->exited &&
                    !(seen->miniature.has_only_learnt && seen->miniature.changed[CHANGE_EPOCHS]),
        .went_on = went_on(trial),
        .failed_in_phase = trial->verdict == VERDICT_OOM && *seen->miniature.failed_in,
        .byte_read = seen->notes.byte_read,
    };
}

void log_append(struct trial_log *log, const struct trial *trial)
{
    log->trials = xgrow(log->trials, log->count, &log->capacity, sizeof *trial);
    log->trials[log->count++] = *trial;
}

char *trial_log_path(const char *folder, const struct trial *trial)
{
    return xasprintf("%s/%s/" TRANSCRIPT_FILE, folder, trial->folder);
}
