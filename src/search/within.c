/*
 * Halving the belief would leave a pass and a failure just too far apart as often as not. So the
 * candidates are the rungs of a few ladders, in each of which a rung is as far from the last as the
 * share allows, and the best binary search over them is worked out.
 */
#include "search/within.h"

#include <math.h>
#include <sys/param.h>

#define MILLION 1000000
/* Ladders spread over one share around the even chance, and their rungs to each side of it. */
#define LADDERS 4
#define RUNGS 3
/* One more ladder starts at each end of the bracket. */
#define MOST_CANDIDATES (LADDERS * (2 * RUNGS + 1) + 2 * (RUNGS + 1))
/* What it takes to close the bracket when even the highest candidate has passed. */
#define RUNS_WITH_NO_FAILURE 4
/* The even chance is kept unless another size saves this many runs: it ends nearer to the edge. */
#define WORTHWHILE_RUNS 0.02

struct candidates {
    const struct bracket *bracket;
    uint64_t millionths;
    uint64_t ranks[MOST_CANDIDATES]; /* rising, with the bracket's own at the ends */
    size_t count;
};

/* The largest size whose failure would make this one the answer. */
static uint64_t reach_of(uint64_t batch, uint64_t millionths)
{
    return batch + batch * millionths / MILLION;
}

bool within_is_reached(const struct bracket *bracket, uint64_t millionths)
{
    /* A rejected size may stand alone, and then says nothing of those above it. */
    return bracket->failed && !bracket->failed->rejected &&
           bracket->failed->batch <= reach_of(bracket->passed->batch, millionths);
}

uint64_t within_rung_above(const struct bracket *bracket, uint64_t rank, uint64_t millionths)
{
    uint64_t reach = reach_of(batch_at(bracket->allowed, rank), millionths);
    return MIN(MAX(rank + 1, batch_rank(bracket->allowed, reach)), bracket->top);
}

static uint64_t rung_below(const struct bracket *bracket, uint64_t rank, uint64_t millionths)
{
    uint64_t too_low = (batch_at(bracket->allowed, rank) * MILLION - 1) / (MILLION + millionths);
    return MAX(1, MIN(rank - 1, batch_rank(bracket->allowed, too_low) + 1));
}

static void add(struct candidates *candidates, uint64_t rank)
{
    size_t at = 0;
    while (at < candidates->count && candidates->ranks[at] < rank)
        at++;
    if (!at || at == candidates->count || candidates->ranks[at] == rank)
        return;
    for (size_t i = candidates->count++; i > at; i--)
        candidates->ranks[i] = candidates->ranks[i - 1];
    candidates->ranks[at] = rank;
}

static void add_rungs(struct candidates *candidates, uint64_t rank, bool upwards)
{
    for (int i = 0; i < RUNGS; i++) {
        rank = (upwards ? within_rung_above : rung_below)(candidates->bracket, rank,
                                                          candidates->millionths);
        add(candidates, rank);
    }
}

static void gather(struct candidates *candidates, uint64_t even)
{
    const struct bracket *bracket = candidates->bracket;
    uint64_t gap = even - rung_below(bracket, even, candidates->millionths);
    for (uint64_t i = 0; i < LADDERS; i++) {
        uint64_t rank = even - gap * i / LADDERS;
        add(candidates, rank);
        add_rungs(candidates, rank, true);
        add_rungs(candidates, rank, false);
    }
    add_rungs(candidates, bracket->low, true);
    if (bracket->failed && bracket->high <= bracket->top)
        add_rungs(candidates, bracket->high, false);
}

/* How many runs of plain bisection would follow a pass at `low` and a failure at `high`. */
static double runs_between(const struct candidates *candidates, uint64_t low, uint64_t high)
{
    const struct bracket *bracket = candidates->bracket;
    if (high == low + 1)
        return 0;
    if (high > bracket->top)
        return fmin(RUNS_WITH_NO_FAILURE, log2((double)(high - low)));
    uint64_t small = batch_at(bracket->allowed, low), large = batch_at(bracket->allowed, high);
    if (large <= reach_of(small, candidates->millionths))
        return 0;
    double shares =
        log((double)large / (double)small) / log1p((double)candidates->millionths / MILLION);
    return fmax(1, log2(fmin(shares, (double)(high - low))));
}

uint64_t within_aim(const struct belief *belief, const struct bracket *bracket, uint64_t millionths)
{
    uint64_t even = belief_split(belief, bracket, 0.5);
    struct candidates candidates = {bracket, millionths, {bracket->low, bracket->high}, 2};
    gather(&candidates, even);
    const uint64_t *ranks = candidates.ranks;
    size_t last = candidates.count - 1;

    double chances[MOST_CANDIDATES] = {1};
    for (size_t i = 1; i < last; i++)
        chances[i] = belief_chance(belief, bracket, batch_at(bracket->allowed, ranks[i]));

    /* The runs still to come between two candidates, times the chance of getting there. */
    double runs[MOST_CANDIDATES][MOST_CANDIDATES] = {0};
    for (size_t high = 1; high <= last; high++) {
        for (size_t low = high; low-- > 0;) {
            double chance = chances[low] - chances[high];
            double plain = runs_between(&candidates, ranks[low], ranks[high]);
            runs[low][high] = high == low + 1 || plain == 0 ? chance * plain : INFINITY;
            for (size_t i = low + 1; plain > 0 && i < high; i++)
                runs[low][high] = MIN(runs[low][high], chance + runs[low][i] + runs[i][high]);
        }
    }

    uint64_t best = even;
    double fewest = INFINITY;
    for (size_t i = 1; i < last; i++) {
        double after = runs[0][i] + runs[i][last] - (ranks[i] == even ? WORTHWHILE_RUNS : 0);
        if (after <= fewest) {
            fewest = after;
            best = ranks[i];
        }
    }
    return best;
}
