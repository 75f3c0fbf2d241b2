#include "search/confirm.h"

#include <sys/param.h>

const struct trial *confirm_pass(struct trials trials, uint64_t batch, uint64_t read_byte)
{
    for (size_t i = trials.count, from = trials_trusted_from(trials); i-- > from;) {
        const struct trial *trial = &trials.items[i];
        if (trial->batch == batch && trial->read_byte == read_byte &&
            verdict_passed(trial->verdict))
            return trial;
    }
    return NULL;
}

struct trial confirm_worse_way(struct trials earlier, struct trial trial)
{
    const struct trial *other = confirm_pass(earlier, trial.batch, !trial.read_byte);
    if (other && verdict_passed(trial.verdict)) {
        trial.peak_bytes = MAX(trial.peak_bytes, other->peak_bytes);
        if (other->verdict == VERDICT_RECOVERED)
            trial.verdict = VERDICT_RECOVERED;
    }
    return trial;
}

/* The search goes on under the conditions in which its last confirming run failed. A failure that
 * came from reading bytes the other way does not yet call for long trials. */
static struct order conditions(struct trials trials, uint64_t steps, uint64_t long_steps)
{
    struct order order = {.steps = steps};
    for (size_t i = 0; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        if (!trial->confirming || verdict_passed(trial->verdict))
            continue;
        if (trial->read_byte == order.read_byte)
            order.steps = long_steps;
        order.read_byte = trial->read_byte;
    }
    return order;
}

static bool is_confirmed(struct trials trials, struct order order)
{
    const struct trial *pass = confirm_pass(trials, order.batch, order.read_byte);
    return pass && !pass->is_warm &&
           (pass->finished || !pass->asked_steps ||
            (order.steps && pass->asked_steps >= order.steps));
}

bool confirm_next(struct trials trials, struct confirm_options options, const struct plan *plan,
                  struct order *order)
{
    uint64_t long_steps =
        options.steps && !options.to_the_end ? MAX(options.steps, options.confirm_steps) : 0;
    *order = conditions(trials, options.steps, long_steps);
    order->batch = plan->batch;
    if (plan->state != PLAN_FOUND)
        return plan->state == PLAN_RUN;

    order->confirming = true;
    order->steps = long_steps;
    bool both_ways = false;
    for (size_t i = trials_trusted_from(trials); i < trials.count; i++)
        both_ways |= trials.items[i].batch == plan->batch && trials.items[i].byte_read;
    /* The way not yet tried is the likelier to fail, so it goes first. */
    struct order other = *order;
    other.read_byte = !order->read_byte;
    if (both_ways && !(options.zeros_only && other.read_byte) && !is_confirmed(trials, other))
        *order = other;
    return !is_confirmed(trials, *order);
}
