#include "search/usage.h"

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

bool usage_is_known(const struct sample *sample)
{
    return sample->verdict == VERDICT_FITS || usage_is_live(sample);
}

const struct sample *usage_below(struct samples samples, const struct sample *near)
{
    return samples_below(samples, near, USAGE_WELL_BELOW, usage_is_known);
}
