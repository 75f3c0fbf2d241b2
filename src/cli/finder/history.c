#include "cli/finder/history.h"

#include "cli/base/memory.h"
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
        .rejected = record->verdict == VERDICT_ERROR && verdict_may_be_rejection(seen),
        .live = live_of(seen),
        .asked_steps = record->order.steps,
        .read_byte = record->order.read_byte,
        .confirming = record->order.confirming,
        .is_warm = record->is_warm,
        .is_extra = record->is_extra,
        .finished = seen->exited,
        .byte_read = seen->notes.byte_read,
    };
}

static void show_to_planner(struct history *history, size_t index)
{
    struct record *record = &history->records[index];
    struct trial trial = record->measured = trial_of(record);
    if (!record->seen.allocations)
        trial.peak_bytes = 0; /* a context alone says nothing about the batch */
    history->trials[index] = confirm_worse_way((struct trials){history->trials, index}, trial);
}

void history_add(struct history *history, const struct record *record)
{
    history->records = xgrow(history->records, history->count, &history->capacity, sizeof *record);
    history->trials = xreallocarray(history->trials, history->capacity, sizeof *history->trials);
    history->records[history->count] = *record;
    show_to_planner(history, history->count++);
}

void history_forget_warm(struct history *history)
{
    size_t count = 0;
    while (count < history->count && !history->records[count].is_warm)
        count++;
    history->count = count;
}

void history_forget_warm_at(struct history *history, uint64_t batch)
{
    size_t count = 0;
    for (EACH_RECORD(record, history))
        if (!record->is_warm || record->order.batch != batch)
            history->records[count++] = *record;
    history->count = count;
    history_revise(history);
}

void history_revise(struct history *history)
{
    for (size_t i = 0; i < history->count; i++)
        show_to_planner(history, i);
}
