#include "search/usage.h"

#include <math.h>

/* Sizes closer than this give a slope that is mostly the allocator's rounding. */
#define WELL_BELOW 0.8

bool usage_is_live(const struct trial *trial)
{
    return verdict_passed(trial->verdict) && trial->live.peak_bytes &&
           trial->live.peak_bytes <= trial->peak_bytes;
}

double usage_bytes(const struct trial *trial)
{
    if (!usage_is_live(trial))
        return (double)trial->peak_bytes;
    return (double)(trial->live.pass_bytes ?: trial->live.peak_bytes);
}

bool usage_is_same(const struct trial *one, const struct trial *other)
{
    if (!usage_is_live(one) || !usage_is_live(other))
        return trial_bytes_agree((double)one->peak_bytes, (double)other->peak_bytes);
    return trial_bytes_agree(usage_bytes(one), usage_bytes(other)) &&
           trial_bytes_agree((double)one->live.peak_bytes, (double)other->live.peak_bytes);
}

const struct trial *usage_up_to(struct trials trials, double batch)
{
    const struct trial *best = NULL;
    for (size_t i = 0; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        if ((trial->verdict == VERDICT_FITS || usage_is_live(trial)) &&
            (double)trial->batch <= batch && (!best || trial->batch > best->batch) &&
            trials_latest(trials, trial->batch) == trial)
            best = trial;
    }
    return best;
}

const struct trial *usage_below(struct trials trials, const struct trial *near)
{
    const struct trial *far = near, *lower;
    while ((double)far->batch > WELL_BELOW * (double)near->batch &&
           (lower = usage_up_to(trials, (double)far->batch - 1)))
        far = lower;
    return far == near ? NULL : far;
}
