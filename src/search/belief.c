#include "search/belief.h"

#include <assert.h>
#include <math.h>

#define ANYWHERE_WEIGHT 0.03
#define MIN_WIDTH 1e-6

static void add(struct belief *belief, struct guess guess)
{
    assert(belief->count < BELIEF_MAX_GUESSES);
    guess.width = fmax(guess.width, MIN_WIDTH);
    belief->guesses[belief->count++] = guess;
}

void belief_add_bump(struct belief *belief, double weight, double centre, double width)
{
    add(belief, (struct guess){weight, centre, width, 0, false});
}

void belief_add_band(struct belief *belief, double weight, double start, double width)
{
    belief_add_stairs(belief, weight, start, width, 0);
}

void belief_add_stairs(struct belief *belief, double weight, double start, double width,
                       double stair)
{
    add(belief, (struct guess){weight, start, width, stair, true});
}

static double within_one(double value)
{
    return fmin(1, fmax(0, value));
}

static double undoubted_below(const struct belief *belief, double linear)
{
    double sum =
        ANYWHERE_WEIGHT * within_one(log(linear / belief->low) / log(belief->high / belief->low));
    for (size_t i = 0; i < belief->count; i++) {
        const struct guess *guess = &belief->guesses[i];
        /* A size fares as the last one on its stair does. */
        double last = guess->stair > 0 ? ceil(linear / guess->stair) * guess->stair : linear;
        double offset = (last - guess->at) / guess->width;
        sum += guess->weight * (guess->is_band ? within_one(offset) : 0.5 + atan(offset) / M_PI);
    }
    return sum;
}

double belief_weight_below(const struct belief *belief, double linear)
{
    double all = undoubted_below(belief, linear), sum = all;
    if (belief->doubt_below > 0)
        sum -= belief->doubt_below *
               (linear > belief->least ? undoubted_below(belief, belief->least) : all);
    if (belief->doubt_above > 0 && linear > belief->most)
        sum -= belief->doubt_above * (all - undoubted_below(belief, belief->most));
    return sum;
}

static double weight_below_size(const struct belief *belief, const struct bracket *bracket,
                                uint64_t batch)
{
    return belief_weight_below(belief, bracket_linear_size(bracket, batch));
}

static double weight_below_failure(const struct belief *belief, const struct bracket *bracket)
{
    return bracket->failed ? weight_below_size(belief, bracket, bracket->failed->batch)
                           : belief_weight_below(belief, INFINITY);
}

uint64_t belief_split(const struct belief *belief, const struct bracket *bracket, double chance)
{
    const struct sizes *allowed = bracket->allowed;
    double wanted = chance * weight_below_size(belief, bracket, bracket->passed->batch) +
                    (1 - chance) * weight_below_failure(belief, bracket);

    uint64_t below = bracket->low + 1, above = bracket->high - 1;
    while (above - below > 1) {
        uint64_t middle = below + (above - below) / 2;
        if (weight_below_size(belief, bracket, sizes_at(allowed, middle)) < wanted)
            below = middle;
        else
            above = middle;
    }
    double short_by = wanted - weight_below_size(belief, bracket, sizes_at(allowed, below));
    double over_by = weight_below_size(belief, bracket, sizes_at(allowed, above)) - wanted;
    return short_by <= over_by ? below : above;
}

double belief_chance(const struct belief *belief, const struct bracket *bracket, uint64_t batch)
{
    double least = weight_below_size(belief, bracket, bracket->passed->batch);
    double most = weight_below_failure(belief, bracket);
    return within_one((most - weight_below_size(belief, bracket, batch)) / (most - least));
}
