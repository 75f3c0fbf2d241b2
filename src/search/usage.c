#include "search/usage.h"

#include <math.h>

/* Sizes closer than this give a slope that is mostly the allocator's rounding. */
#define WELL_BELOW 0.8

bool usage_is_live(const struct sample *sample)
{
    return verdict_passed(sample->verdict) && sample->live.peak_bytes &&
           sample->live.peak_bytes <= sample->peak_bytes;
}

double usage_bytes(const struct sample *sample)
{
    if (!usage_is_live(sample))
        return (double)sample->peak_bytes;
    return (double)(sample->live.pass_bytes ?: sample->live.peak_bytes);
}

bool usage_is_same(const struct sample *one, const struct sample *other)
{
    if (!usage_is_live(one) || !usage_is_live(other))
        return sample_bytes_agree((double)one->peak_bytes, (double)other->peak_bytes);
    return sample_bytes_agree(usage_bytes(one), usage_bytes(other)) &&
           sample_bytes_agree((double)one->live.peak_bytes, (double)other->live.peak_bytes);
}

const struct sample *usage_up_to(struct samples samples, double batch)
{
    const struct sample *best = NULL;
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &samples.items[i];
        if ((sample->verdict == VERDICT_FITS || usage_is_live(sample)) &&
            (double)sample->batch <= batch && (!best || sample->batch > best->batch) &&
            samples_latest(samples, sample->batch) == sample)
            best = sample;
    }
    return best;
}

const struct sample *usage_below(struct samples samples, const struct sample *near)
{
    const struct sample *far = near, *lower;
    while ((double)far->batch > WELL_BELOW * (double)near->batch &&
           (lower = usage_up_to(samples, (double)far->batch - 1)))
        far = lower;
    return far == near ? NULL : far;
}
