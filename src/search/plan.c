#include "search/plan.h"

struct plan plan_next(const struct plan_options *options, struct trials trials)
{
    const struct batch_set *allowed = options->allowed;
    uint64_t top = options->prefer ? batch_rank(allowed, options->prefer) : allowed->count;
    uint64_t low = 0, high = top + 1;
    size_t from = trials_trusted_from(trials);
    struct plan plan = {0};
    for (size_t i = from; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        if (trials_latest(trials, trial->batch) != trial)
            continue;
        uint64_t rank = batch_rank(allowed, trial->batch);
        if (trial->verdict == VERDICT_UNSUPPORTED)
            return (struct plan){.state = PLAN_UNSUPPORTED, .trial = trial};
        if (verdict_passed(trial->verdict) && !trial->peak_bytes)
            return (struct plan){.state = PLAN_NO_MEMORY, .trial = trial};
        if (trial->verdict == VERDICT_FITS && trial->batch > plan.clean_batch)
            plan.clean_batch = trial->batch;
        if (verdict_passed(trial->verdict) && rank > low) {
            low = rank;
            plan.trial = trial;
        } else if (!verdict_passed(trial->verdict) && rank < high) {
            high = rank;
            plan.bound = trial;
        }
    }
    if (!low && plan.bound && plan.bound->verdict != VERDICT_OOM)
        return (struct plan){.state = PLAN_FAILED, .trial = plan.bound};
    if (high == 1)
        return (struct plan){.state = PLAN_NOTHING_FITS, .trial = plan.bound};
    if (high == low + 1) {
        plan.state = PLAN_FOUND;
        plan.batch = plan.trial->batch;
        return plan;
    }
    uint64_t rank = plan.bound ? (low + high) / 2 : options->prefer ? top : low ? 2 * low : 1;
    return (struct plan){.state = PLAN_RUN, .batch = batch_at(allowed, rank < top ? rank : top)};
}
