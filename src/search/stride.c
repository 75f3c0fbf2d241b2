#include "search/stride.h"

#include "search/plateau.h"

#include <math.h>
#include <sys/param.h>

#define LEAST_FACTOR 2
#define LEAST_FLAT_FACTOR 4
/* After three probes with one outcome, the next step is this many times the last. */
#define HASTE 3
/* A longer step than this share of the size was no creeping. */
#define CREEP_SHARE 0.03

double stride_blind(const struct bracket *bracket, double roomy_size)
{
    const struct trial *passed = bracket->passed;
    bool is_flat =
        passed->verdict == VERDICT_FITS && plateau_start(bracket)->batch <= passed->batch / 2;
    return fmax(roomy_size, (is_flat ? LEAST_FLAT_FACTOR : LEAST_FACTOR) * (double)passed->batch);
}

uint64_t stride_hasten(const struct bracket *bracket, uint64_t wanted)
{
    struct trials trials = bracket->trusted;
    if (!bracket->failed || trials.count < 3)
        return wanted;
    const struct trial *last = &trials.items[trials.count - 1], *before = last - 1;
    if (verdict_passed(last->verdict) != verdict_passed(before->verdict) ||
        verdict_passed(last->verdict) != verdict_passed(before[-1].verdict))
        return wanted;
    uint64_t from = batch_rank(bracket->allowed, before->batch),
             width = bracket->high - bracket->low;
    if (fabs((double)last->batch - (double)before->batch) > CREEP_SHARE * (double)last->batch)
        return wanted;
    if (last == bracket->passed && from < bracket->low && HASTE * (bracket->low - from) < width)
        return MAX(wanted, bracket->low + MIN(HASTE * (bracket->low - from), width / 2));
    if (last == bracket->failed && from > bracket->high && HASTE * (from - bracket->high) < width)
        return MIN(wanted, bracket->high - MIN(HASTE * (from - bracket->high), width / 2));
    return wanted;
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
