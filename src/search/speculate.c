#include "search/speculate.h"

#include "search/plan.h"
#include "search/probe.h"
#include "search/remedy.h"

#include <math.h>
#include <sys/param.h>

#define SLIGHT_CHANCE 0.1
/* With no failure in sight, a guess goes no further than this many times a size that is running. */
#define FURTHEST_FACTOR 2

static bool is_near(uint64_t batch, uint64_t other)
{
    return fabs((double)batch - (double)other) <= REMEDY_NEAR_SHARE * (double)other;
}

/* Those that the remedy is likely to run, whatever the edge turns out to be. */
static size_t sizes_for_remedy(const struct plan_options *options, const struct bracket *bracket,
                               uint64_t sizes[2])
{
    return bracket->passed && remedy_is_due(options, bracket->passed)
               ? remedy_likely_sizes(bracket, bracket->passed, sizes)
               : 0;
}

bool speculate_matters(const struct plan_options *options, struct samples samples,
                       const struct order *order)
{
    struct plan plan = plan_next(options, samples);
    struct bracket bracket = bracket_of(options, samples);
    struct order wanted;
    if (!confirm_next(options, samples, &plan, &wanted))
        return false;
    uint64_t likely[2];
    for (size_t i = sizes_for_remedy(options, &bracket, likely); i-- > 0;)
        if (is_near(order->batch, likely[i]))
            return true;
    if (plan.state == PLAN_FOUND || (bracket.passed && order->batch == bracket.passed->batch))
        return order->batch == plan.batch ||
               (plan.state == PLAN_RUN && order->confirming && !plan.edge_batch);
    bool is_inside = bracket.passed && order->batch > bracket.passed->batch &&
                     (!bracket.failed || order->batch < bracket.failed->batch);
    struct order like = confirm_order(options, samples, order->batch, order->confirming);
    return confirm_is_same_length(order, &like) && order->read_byte == like.read_byte &&
           (is_inside || order->batch == plan.batch);
}

/* A run that the size lacks if it is to be the answer, and that is not under way. */
static bool confirmation_of(const struct plan_options *options, struct samples samples,
                            uint64_t batch, struct orders running, struct order *order)
{
    struct order lacking[2];
    for (size_t i = 0, count = confirm_lacking(options, samples, batch, lacking); i < count; i++) {
        bool is_running = false;
        for (size_t j = 0; j < running.count; j++)
            is_running |= confirm_is_same_point(&running.items[j], &lacking[i]);
        *order = lacking[i];
        if (!is_running)
            return true;
    }
    return false;
}

static uint64_t rank_running_above(const struct bracket *bracket, struct orders running,
                                   uint64_t rank)
{
    uint64_t next = bracket->high;
    for (size_t i = 0; i < running.count; i++)
        if (running.items[i].batch > sizes_at(bracket->allowed, rank))
            next = MIN(next, sizes_rank(bracket->allowed, running.items[i].batch));
    return next;
}

/* The sizes that run cut the bracket into stretches. The likeliest is cut in two, or confirmed. */
bool speculate_next(const struct plan_options *options, struct samples samples,
                    struct orders running, double least_chance, struct order *order)
{
    struct plan plan = plan_next(options, samples);
    struct bracket bracket = bracket_of(options, samples);
    if (plan.state == PLAN_FOUND)
        return confirmation_of(options, samples, plan.batch, running, order);
    uint64_t likely[2];
    for (size_t i = 0, count = sizes_for_remedy(options, &bracket, likely); i < count; i++) {
        bool is_running = false;
        for (size_t j = 0; j < running.count; j++)
            is_running |= is_near(running.items[j].batch, likely[i]);
        *order = confirm_order(options, samples, likely[i], false);
        if (!is_running)
            return true;
    }
    if (plan.state != PLAN_RUN || !bracket.passed || plan.batch < bracket.passed->batch)
        return false;
    struct belief belief = probe_belief(&bracket, options->limit_bytes);
    if (!belief.count && least_chance > SLIGHT_CHANCE)
        return false;

    bool may_be_answer = !remedy_is_due(options, bracket.passed);
    double best = least_chance, above_low = 1;
    for (uint64_t low = bracket.low, high; low < bracket.high; low = high) {
        high = rank_running_above(&bracket, running, low);
        double above_high = high == bracket.high
                                ? 0
                                : belief_chance(&belief, &bracket, sizes_at(bracket.allowed, high));
        double chance = above_low - above_high, middle = (above_low + above_high) / 2;
        above_low = above_high;
        struct order guess;
        if (chance <= best)
            continue;
        if (!bracket_is_narrow(&bracket, low, high)) {
            uint64_t rank = MIN(belief_split(&belief, &bracket, middle), high - 1);
            rank = MAX(bracket_keep_apart(&bracket, low, high, rank), low + 1);
            if (high > bracket.top)
                rank = MIN(rank, FURTHEST_FACTOR * low);
            guess = confirm_order(options, samples, sizes_at(bracket.allowed, rank),
                                  may_be_answer && bracket_is_narrow(&bracket, rank, high));
        } else if (low > bracket.low || !may_be_answer ||
                   !confirmation_of(options, samples, bracket.passed->batch, running, &guess)) {
            continue;
        }
        best = chance;
        *order = guess;
    }
    return best > least_chance;
}
