#include "cli/finder/next.h"

#include "cli/finder/judge.h"
#include "cli/finder/review.h"

#include <sys/param.h>

/* A size this many times below the answer shows what the program does when it has room. */
#define REFERENCE_FACTOR 4
#define REFERENCE_BATCH 2

/* A search that never ran a small size may need one to compare with. */
static bool reference_order(const struct evidence *evidence, struct order *order)
{
    const struct find_options *options = evidence->options;
    const struct trial *own = evidence_trial(evidence, evidence->plan.sample);
    if (!own || (options->searched && evidence->plan.state != PLAN_FOUND) ||
        !judge_needs_reference(evidence, own))
        return false;
    uint64_t small = own->order.batch / REFERENCE_FACTOR;
    uint64_t batch = evidence->rules.is_curved && options->searched ? small : REFERENCE_BATCH;
    if (options->searched)
        batch = sizes_at(&options->allowed, sizes_rank(&options->allowed, batch) ?: 1);
    for (EACH_TRIAL(trial, evidence))
        if (trial->order.batch <= MAX(small, batch))
            return false;
    *order = (struct order){batch, .steps = options->steps};
    return true;
}

/* When nothing fits, the smallest size covers as much as an answer's confirming run would. */
static bool need_order(const struct evidence *evidence, struct order *order)
{
    const struct plan *plan = &evidence->plan;
    if (plan->state != PLAN_NOTHING_FITS || !evidence->options->guard.sim ||
        (evidence->need && evidence->need->order.batch == plan->sample->batch))
        return false;
    uint64_t steps = plan->sample->asked_steps;
    *order = (struct order){
        plan->sample->batch, steps ? MAX(steps, evidence->options->confirm_steps) : 0,
        plan->sample->read_byte, .goes_on = plan->sample->went_on, .is_on_larger_card = true};
    return true;
}

bool next_order(const struct evidence *evidence, struct order *order)
{
    return reference_order(evidence, order) ||
           confirm_next(&evidence->rules, evidence->samples, &evidence->plan, order) ||
           need_order(evidence, order);
}

bool next_beside(const struct evidence *evidence, struct orders running, double least_chance,
                 struct order *order)
{
    if (!next_order(evidence, order))
        return false;
    /* A run that only confirms a size brings the edge no nearer. */
    bool is_covered = false;
    for (const struct order *one = running.items; one < running.items + running.count; one++)
        is_covered |= one->batch == order->batch || !samples_latest(evidence->samples, one->batch);
    if (!is_covered)
        return true;
    bool is_found =
        !reference_order(evidence, order) &&
        speculate_next(&evidence->rules, evidence->samples, running, least_chance, order);
    order->is_speculative = true;
    return is_found && next_matters(evidence, order) && !review_wants_alone(evidence, order);
}

bool next_matters(const struct evidence *evidence, const struct order *order)
{
    struct order wanted;
    return next_order(evidence, &wanted) &&
           ((confirm_is_same_point(order, &wanted) && confirm_is_same_length(order, &wanted)) ||
            speculate_matters(&evidence->rules, evidence->samples, order));
}
