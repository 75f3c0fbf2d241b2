#include "search/noise.h"

#include <math.h>

/* How wide the noise is taken to be, as a share of the size. A cache takes another shape now and
 * then; samples of varying size move the edge further. */
#define CACHE_SHARE 0.03
#define UNEVEN_SHARE 0.05
/* A step twice as long as the first still ends the search. */
#define WIDTHS_LEFT_OPEN 2.25
#define LONGEST_STEP 0.5

static bool any_is_uneven(struct samples samples)
{
    bool is_uneven = false;
    for (size_t i = 0; i < samples.count; i++)
        is_uneven |= samples.items[i].is_uneven;
    return is_uneven;
}

/* Zero unless a size has both passed and run out, with no later phase to blame for that. */
static double share_of_chance(struct samples samples)
{
    size_t from = samples_trusted_from(samples);
    if (!from)
        return 0;
    const struct sample *failed = &samples.items[from];
    const struct sample *passed =
        samples_latest((struct samples){samples.items, from}, failed->batch);
    if (failed->verdict != VERDICT_OOM || failed->read_byte != passed->read_byte)
        return 0;
    return any_is_uneven(samples) ? UNEVEN_SHARE : failed->steps < passed->steps ? CACHE_SHARE : 0;
}

uint32_t noise_millionths(struct samples samples)
{
    double share = WIDTHS_LEFT_OPEN * share_of_chance(samples);
    return (uint32_t)(MILLION * fmax(share, any_is_uneven(samples) ? UNEVEN_SHARE : 0));
}

double noise_step(struct samples samples)
{
    size_t failures = samples.count - samples_trusted_from(samples);
    return fmin(ldexp(share_of_chance(samples), (int)failures - 1), LONGEST_STEP);
}
