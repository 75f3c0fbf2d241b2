#include "cli/render/accumulation.h"

#include "search/sizes.h"

#include <math.h>

static bool usable(const struct sizes *allowed, uint64_t size, uint64_t batch)
{
    return size <= batch && (!allowed || sizes_allow(allowed, size));
}

/* The largest usable size that divides `share`, or zero. */
static uint64_t largest_divisor(const struct sizes *allowed, uint64_t share, uint64_t batch)
{
    uint64_t best = 0;
    for (uint64_t factor = 1; factor * factor <= share; factor++) {
        if (share % factor)
            continue;
        if (usable(allowed, share / factor, batch))
            return share / factor;
        if (usable(allowed, factor, batch))
            best = factor;
    }
    return best;
}

static void accumulate(struct advice *advice, uint64_t global_batch, const struct sizes *allowed,
                       uint64_t batch, uint64_t processes)
{
    uint64_t share = (global_batch + processes - 1) / processes;
    uint64_t micro = largest_divisor(allowed, share, batch);
    if (micro) {
        advice->micro_batch = micro;
        advice->accumulation_steps = share / micro;
        return;
    }
    advice->accumulation_steps = (share + batch - 1) / batch;
    micro = (share + advice->accumulation_steps - 1) / advice->accumulation_steps;
    advice->micro_batch = sizes_at(allowed, sizes_rank(allowed, micro) ?: 1);
}

struct advice advice_for(const struct advice_options *options, const struct sizes *allowed,
                         uint64_t batch, uint64_t processes)
{
    struct advice advice = {.micro_batch = batch, .accumulation_steps = 1};
    if (options->global_batch && batch)
        accumulate(&advice, options->global_batch, allowed, batch, processes);
    advice.effective_batch = advice.micro_batch * advice.accumulation_steps * processes;
    advice.keeps_global_batch = advice.effective_batch == options->global_batch;
    if (options->base_batch) {
        double ratio = (double)advice.effective_batch / (double)options->base_batch;
        advice.learning_rate =
            options->base_lr * (options->lr_rule == LR_SQRT ? sqrt(ratio) : ratio);
    }
    return advice;
}
