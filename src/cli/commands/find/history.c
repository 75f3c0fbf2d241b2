#include "cli/commands/find/history.h"

#include "cli/base/memory.h"

#include <sys/param.h>

static struct trial trial_of(const struct record *record)
{
    const struct observation *seen = &record->seen;
    bool timed = verdict_passed(record->verdict) && seen->step_seconds > 0;
    return (struct trial){
        .batch = record->order.batch,
        .verdict = record->verdict,
        .peak_bytes = seen->allocations ? seen->peak_bytes : 0,
        .steps = seen->steps,
        .samples_per_second = timed ? (double)record->order.batch / seen->step_seconds : 0,
        .step_spread = timed ? seen->step_spread : 0,
        .speed_error = timed ? seen->speed_error : 0,
        .launches_per_step = seen->launches_per_step,
    };
}

void history_add(struct history *history, const struct record *record)
{
    struct trial trial = trial_of(record);
    /* A size that passed with bytes read both ways is as good as the worse of the two. */
    const struct record *other = history_pass(history, trial.batch, !record->order.read_byte);
    if (other && verdict_passed(trial.verdict)) {
        trial.peak_bytes = MAX(trial.peak_bytes, other->seen.peak_bytes);
        if (other->verdict == VERDICT_RECOVERED)
            trial.verdict = VERDICT_RECOVERED;
    }
    history->records = xgrow(history->records, history->count, &history->capacity, sizeof *record);
    history->trials = xreallocarray(history->trials, history->capacity, sizeof trial);
    history->records[history->count] = *record;
    history->trials[history->count++] = trial;
}

bool history_showed_steps_below(const struct history *history, uint64_t batch)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->trials[i].batch < batch && history->trials[i].steps)
            return true;
    return false;
}

const struct record *history_pass(const struct history *history, uint64_t batch, uint64_t read_byte)
{
    size_t from = trials_trusted_from(history_trials(history));
    for (size_t i = history->count; i-- > from;) {
        const struct record *record = &history->records[i];
        if (record->order.batch == batch && record->order.read_byte == read_byte &&
            verdict_passed(record->verdict))
            return record;
    }
    return NULL;
}

/* The search goes on under the conditions in which its last confirming run failed. A failure that
 * came from reading bytes the other way does not yet call for long trials. */
static struct order conditions(const struct history *history, const struct find_options *options)
{
    struct order order = {.steps = options->steps};
    for (size_t i = 0; i < history->count; i++) {
        const struct record *record = &history->records[i];
        if (!record->order.confirming || verdict_passed(record->verdict))
            continue;
        if (record->order.read_byte == order.read_byte && options->steps)
            order.steps = MAX(options->steps, options->confirm_steps);
        order.read_byte = record->order.read_byte;
    }
    return order;
}

static bool is_confirmed(const struct history *history, struct order order)
{
    const struct record *pass = history_pass(history, order.batch, order.read_byte);
    return pass && (pass->seen.exited || pass->order.steps >= order.steps);
}

bool history_next(const struct history *history, const struct find_options *options,
                  const struct plan *plan, struct order *order)
{
    *order = conditions(history, options);
    order->batch = plan->batch;
    if (plan->state != PLAN_FOUND)
        return plan->state == PLAN_RUN;

    order->confirming = true;
    order->steps = options->steps ? MAX(options->steps, options->confirm_steps) : 0;
    bool both_ways = false;
    for (size_t i = 0; i < history->count; i++)
        both_ways |= history->records[i].seen.byte_read;
    /* The way not yet tried is the likelier to fail, so it goes first. */
    struct order other = *order;
    other.read_byte = !order->read_byte;
    if (both_ways && !is_confirmed(history, other))
        *order = other;
    return !is_confirmed(history, *order);
}
