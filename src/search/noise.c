#include "search/noise.h"

#include <math.h>
#include <sys/param.h>

/* How wide the noise is taken to be, as a share of the size. A cache takes another shape now and
 * then; samples of varying size move the edge as far as they spread, up to the second. */
#define CACHE_SHARE 0.03
#define UNEVEN_SHARE 0.08
/* A step twice as long as the first still ends the search. */
#define WIDTHS_LEFT_OPEN 2.25
#define LONGEST_STEP 0.5

/* Small batches spread more than large ones, which are all padded alike. */
double noise_spread(struct samples samples)
{
    uint64_t largest = 0;
    double spread = 0;
    for (EACH_SAMPLE(sample, samples))
        largest = verdict_passed(sample->verdict) ? MAX(largest, sample->batch) : largest;
    for (EACH_SAMPLE(sample, samples))
        spread = sample->batch >= largest ? fmax(spread, sample->spread) : spread;
    return fmin(spread, UNEVEN_SHARE);
}

/* Zero unless a size has both passed and run out, with no later phase to blame for that. */
static double share_of_chance(struct samples samples)
{
    size_t from = samples_trusted_from(samples);
    if (!from)
        return 0;
    const struct sample *failed = &samples.items[from];
    const struct sample *passed =
        samples_contradicted((struct samples){samples.items, from}, failed);
    if (failed->verdict != VERDICT_OOM || failed->read_byte != passed->read_byte ||
        failed->failed_in_phase)
        return 0;
    return fmax(noise_spread(samples), failed->steps < passed->steps ? CACHE_SHARE : 0);
}

uint32_t noise_millionths(struct samples samples)
{
    double share = WIDTHS_LEFT_OPEN * share_of_chance(samples);
    return (uint32_t)(MILLION * fmax(share, noise_spread(samples)));
}

double noise_step(struct samples samples)
{
    size_t failures = samples.count - samples_trusted_from(samples);
    return fmin(ldexp(share_of_chance(samples), (int)failures - 1), LONGEST_STEP);
}
