#include "cli/commands/find/history.h"

#include "cli/base/memory.h"

static struct trial trial_of(const struct record *record)
{
    const struct observation *seen = &record->seen;
    bool timed = verdict_passed(record->verdict) && seen->step_seconds > 0;
    return (struct trial){
        .batch = record->order.batch,
        .verdict = record->verdict,
        .peak_bytes = seen->peak_bytes,
        .steps = seen->steps,
        .samples_per_second = timed ? (double)record->order.batch / seen->step_seconds : 0,
        .step_spread = timed ? seen->step_spread : 0,
        .speed_error = timed ? seen->speed_error : 0,
        .launches_per_step = seen->launches_per_step,
        .asked_steps = record->order.steps,
        .read_byte = record->order.read_byte,
        .confirming = record->order.confirming,
        .finished = seen->exited,
        .byte_read = seen->notes.byte_read,
    };
}

void history_add(struct history *history, const struct record *record)
{
    struct trial trial = trial_of(record);
    history->records = xgrow(history->records, history->count, &history->capacity, sizeof *record);
    history->trials = xreallocarray(history->trials, history->capacity, sizeof trial);
    history->records[history->count] = *record;
    history->records[history->count].measured = trial;
    if (!record->seen.allocations)
        trial.peak_bytes = 0; /* a context alone says nothing about the batch */
    history->trials[history->count] = confirm_worse_way(history_trials(history), trial);
    history->count++;
}

bool history_showed_steps_below(const struct history *history, uint64_t batch)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->trials[i].batch < batch && history->trials[i].steps)
            return true;
    return false;
}
