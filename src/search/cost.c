#include "search/cost.h"

#include <math.h>

static bool usable(struct samples samples, const struct sample *sample)
{
    return sample_is_clean(sample) && samples_latest(samples, sample->batch) == sample;
}

struct cost cost_fit(struct samples samples)
{
    double count = 0, mean_batch = 0, mean_peak = 0, variance = 0, covariance = 0;
    samples = samples_trusted(samples);
    for (EACH_SAMPLE(sample, samples)) {
        if (!usable(samples, sample))
            continue;
        double offset = (double)sample->batch - mean_batch;
        mean_batch += offset / ++count;
        mean_peak += ((double)sample->peak_bytes - mean_peak) / count;
        variance += offset * ((double)sample->batch - mean_batch);
        covariance += offset * ((double)sample->peak_bytes - mean_peak);
    }
    /* Sizes that lie close together show the allocator's rounding, not the cost of a sample. */
    if (covariance <= 0 || sqrt(variance / count) < 0.1 * mean_batch)
        return (struct cost){0};

    struct cost cost = {true, .sizes = (unsigned)count, .sample_bytes = covariance / variance};
    cost.fixed_bytes = fmax(0, mean_peak - cost.sample_bytes * mean_batch);
    for (EACH_SAMPLE(sample, samples)) {
        double line_bytes = cost.fixed_bytes + cost.sample_bytes * (double)sample->batch;
        if (usable(samples, sample))
            cost.worst_miss_bytes =
                fmax(cost.worst_miss_bytes, fabs((double)sample->peak_bytes - line_bytes));
    }
    return cost;
}

double cost_scale(struct cost cost, uint64_t batch, uint64_t batch_bytes, uint64_t room_bytes)
{
    double grown_bytes = fmax((double)batch_bytes - cost.fixed_bytes, 1);
    return (double)batch * (1 + ((double)room_bytes - (double)batch_bytes) / grown_bytes);
}
