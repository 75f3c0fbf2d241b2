#include "search/cost.h"

#include "search/batches.h"

#include <math.h>

/* For two sizes, this many standard deviations is 32 times the distance between them. */
#define REACH_DEVIATIONS 64

static bool usable(struct trials trials, const struct trial *trial)
{
    return trial->verdict == VERDICT_FITS && trials_latest(trials, trial->batch) == trial;
}

struct cost cost_fit(struct trials trials)
{
    size_t from = trials_trusted_from(trials);
    double count = 0, mean_batch = 0, mean_peak = 0;
    for (size_t i = from; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        if (!usable(trials, trial))
            continue;
        count++;
        mean_batch += ((double)trial->batch - mean_batch) / count;
        mean_peak += ((double)trial->peak_bytes - mean_peak) / count;
    }

    double variance = 0, covariance = 0;
    for (size_t i = from; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        if (!usable(trials, trial))
            continue;
        double offset = (double)trial->batch - mean_batch;
        variance += offset * offset;
        covariance += offset * ((double)trial->peak_bytes - mean_peak);
    }
    /* Sizes that lie close together show the allocator's rounding, not the cost of a sample. */
    if (covariance <= 0 || sqrt(variance / count) < 0.1 * mean_batch)
        return (struct cost){0};

    struct cost cost = {
        .known = true, .sizes = (unsigned)count, .sample_bytes = covariance / variance};
    cost.fixed_bytes = fmax(0, mean_peak - cost.sample_bytes * mean_batch);
    for (size_t i = from; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        double line_bytes = cost.fixed_bytes + cost.sample_bytes * (double)trial->batch;
        if (usable(trials, trial))
            cost.worst_miss_bytes =
                fmax(cost.worst_miss_bytes, fabs((double)trial->peak_bytes - line_bytes));
    }
    /* A third size on the line vouches for its slope, and then any distance will do. */
    double deviation = sqrt(variance / count);
    bool vouched = count > 2 && cost.worst_miss_bytes <= 0.1 * deviation * cost.sample_bytes;
    cost.reach_batch = vouched ? INFINITY : mean_batch + REACH_DEVIATIONS * deviation;
    return cost;
}

uint64_t cost_batch_within(struct cost cost, uint64_t limit_bytes)
{
    if (!cost.known)
        return 0;
    /* Half a byte keeps a batch that lands exactly on the limit from being lost to rounding. */
    double batch = ((double)limit_bytes + 0.5 - cost.fixed_bytes) / cost.sample_bytes;
    return (uint64_t)fmin(fmax(batch, 0), (double)BATCH_MAX);
}
