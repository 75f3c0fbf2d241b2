#include "search/plateau.h"

#include "search/usage.h"

#include <math.h>
#include <sys/param.h>

/* Live bytes that have risen by this share do not pause for so wide a range and then rise again.
 * A peak may, under a cache or the optimizer's step, so it needs a wider one. */
#define CLEAR_RISE 0.05
#define LIVE_RANGE 16
#define PEAK_RANGE 64
/* The range that is enough at the horizon. */
#define HORIZON_RANGE 4
/* Shares of the earlier slope: memory still grows above the one, and only wanders below the other.
 */
#define STEADY_SLOPE 0.75
#define STALLED_SLOPE 0.05
/* An answer is flagged when its memory is that of a size this many times smaller. */
#define SUSPECT_RANGE 8
/* For a curved size at the top of those allowed, this share of it is far enough down. */
#define TOP_PART 0.75

static uint64_t horizon_of(const struct bracket *bracket)
{
    return MAX(PLATEAU_HORIZON, LIVE_RANGE * sizes_at(bracket->allowed, 1));
}

/* The rank of the first size that is at least this one, or the highest. */
static uint64_t rank_from(const struct bracket *bracket, uint64_t batch)
{
    return MIN(sizes_rank(bracket->allowed, batch - 1) + 1, bracket->top);
}

/* By how much memory rose on the way to this pass, as a share of it. */
static double rise_to(const struct bracket *bracket, const struct sample *from)
{
    double rise = 0;
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));)
        if (verdict_passed(sample->verdict) && sample->batch < from->batch &&
            usage_is_live(sample) == usage_is_live(from) && !usage_is_same(from, sample))
            rise = fmax(rise, 1 - usage_bytes(sample) / usage_bytes(from));
    return rise;
}

static double slope_between(const struct sample *low, const struct sample *high)
{
    return (usage_bytes(high) - usage_bytes(low)) / (double)(high->batch - low->batch);
}

/* The slope from `far` to the largest pass, as a share of the steepest that leads to `far`. */
static double pace_from(const struct bracket *bracket, const struct sample *far)
{
    double slope = slope_between(far, bracket->passed), earlier = 0;
    if (slope <= 0 || usage_is_same(bracket->passed, far))
        return 0;
    for (const struct sample *sample = far; (sample = usage_below(bracket->trusted, sample));)
        earlier = fmax(earlier, fabs(slope_between(sample, far)));
    return earlier > 0 ? slope / earlier : 1;
}

/* A batch may be as large as it likes, so only tensors that rose and stopped say that it is over.
 */
static bool watches_batch(const struct plan_options *options, const struct bracket *bracket)
{
    return options->goal == GOAL_MAX && !options->allowed->capped &&
           bracket->passed->live.is_tensors && usage_is_live(bracket->passed) &&
           rise_to(bracket, bracket_flat_from(bracket, true)) > 0;
}

/* The size up to which memory must stay as it is at `from`. */
static uint64_t proof_of(const struct bracket *bracket, const struct sample *from)
{
    uint64_t range = bracket->is_curved ? HORIZON_RANGE : LIVE_RANGE;
    uint64_t proof = MAX(horizon_of(bracket), range * from->batch);
    if (rise_to(bracket, from) < CLEAR_RISE)
        return proof;
    return MIN(proof, from->batch * (usage_is_live(from) ? LIVE_RANGE : PEAK_RANGE));
}

/* A top that the user set within the horizon is simply run. */
static bool is_open_ended(const struct plan_options *options, const struct bracket *bracket)
{
    if (bracket->failed || options->prefer)
        return false;
    if (!bracket->is_curved)
        return watches_batch(options, bracket);
    return !options->allowed->capped ||
           (bracket->low < bracket->top &&
            sizes_at(bracket->allowed, bracket->top) > horizon_of(bracket));
}

const struct sample *plateau_proven(const struct plan_options *options,
                                    const struct bracket *bracket)
{
    if (!is_open_ended(options, bracket))
        return NULL;
    const struct sample *passed = bracket->passed, *from = bracket_flat_from(bracket, true);
    if (passed->batch >= proof_of(bracket, from))
        return from;
    /* Shuffled data never takes quite the same memory twice. */
    const struct sample *far =
        samples_up_to(bracket->trusted, (double)passed->batch / HORIZON_RANGE, usage_is_known);
    bool wanders = bracket->is_curved && passed->batch >= horizon_of(bracket) && far &&
                   pace_from(bracket, far) < STALLED_SLOPE;
    return wanders ? far : NULL;
}

/* The largest size that is far enough below the answer for equal memory to be suspect. */
static uint64_t suspect_up_to(const struct bracket *bracket)
{
    uint64_t batch = bracket->passed->batch;
    return bracket->is_curved && bracket->low == bracket->top ? (uint64_t)(TOP_PART * (double)batch)
                                                              : batch / SUSPECT_RANGE;
}

const struct sample *plateau_suspected(const struct bracket *bracket)
{
    const struct sample *from = bracket_flat_from(bracket, bracket->is_curved);
    return from->batch <= suspect_up_to(bracket) ? from : NULL;
}

uint64_t plateau_restrain(const struct plan_options *options, const struct bracket *bracket,
                          uint64_t wanted)
{
    if (!is_open_ended(options, bracket))
        return wanted;
    const struct sample *passed = bracket->passed, *from = bracket_flat_from(bracket, true);
    if (from->batch <= passed->batch / 2)
        return MIN(wanted, rank_from(bracket, proof_of(bracket, from)));
    uint64_t horizon = rank_from(bracket, horizon_of(bracket));
    if (!bracket->is_curved || wanted <= horizon)
        return wanted;
    const struct sample *far = usage_below(bracket->trusted, passed);
    if (far && pace_from(bracket, far) >= STEADY_SLOPE)
        return wanted;
    if (bracket->low < horizon)
        return horizon;
    return MIN(wanted, rank_from(bracket, HORIZON_RANGE * passed->batch));
}

uint64_t plateau_check_top(const struct bracket *bracket)
{
    if (bracket->low < bracket->top || !bracket->is_curved || plateau_suspected(bracket))
        return 0;
    uint64_t rank = sizes_rank(bracket->allowed, suspect_up_to(bracket));
    if (!rank || !bracket_is_open(bracket, sizes_at(bracket->allowed, rank)))
        return 0;
    /* A larger size with less memory has settled it. */
    const struct sample *below =
        samples_up_to(bracket->trusted, (double)bracket->passed->batch - 1, usage_is_known);
    bool is_settled = below && below->batch >= sizes_at(bracket->allowed, rank) &&
                      !usage_is_same(bracket->passed, below);
    return is_settled ? 0 : rank;
}
