#include "search/stride.h"

#include "search/plateau.h"

#include <math.h>

#define LEAST_FACTOR 2
#define LEAST_FLAT_FACTOR 4

double stride_blind(const struct bracket *bracket, double roomy_size)
{
    const struct trial *passed = bracket->passed;
    bool is_flat =
        passed->verdict == VERDICT_FITS && plateau_start(bracket)->batch <= passed->batch / 2;
    return fmax(roomy_size, (is_flat ? LEAST_FLAT_FACTOR : LEAST_FACTOR) * (double)passed->batch);
}

/* A model's table of positions usually ends at a power of two. */
uint64_t stride_to_round_ceiling(const struct bracket *bracket)
{
    uint64_t passed = bracket->passed->batch;
    double middle = sqrt((double)passed * (double)bracket->failed->batch);
    uint64_t power = (uint64_t)1 << (int)round(log2(middle));
    uint64_t rank = batch_rank(bracket->allowed, power);
    if (rank > bracket->low && rank < bracket->high)
        return rank;
    return passed & (passed - 1) ? 0 : bracket->low + 1;
}
