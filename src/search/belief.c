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
    add(belief, (struct guess){weight, centre, width, false});
}

void belief_add_band(struct belief *belief, double weight, double start, double width)
{
    add(belief, (struct guess){weight, start, width, true});
}

static double within_one(double value)
{
    return fmin(1, fmax(0, value));
}

/* The weight of the edges below `batch`. */
static double weight_below(const struct belief *belief, double batch)
{
    double sum =
        ANYWHERE_WEIGHT * within_one(log(batch / belief->low) / log(belief->high / belief->low));
    for (size_t i = 0; i < belief->count; i++) {
        const struct guess *guess = &belief->guesses[i];
        double offset = (batch - guess->at) / guess->width;
        sum += guess->weight * (guess->is_band ? within_one(offset) : 0.5 + atan(offset) / M_PI);
    }
    return sum;
}

uint64_t belief_split(const struct belief *belief, const struct bracket *bracket)
{
    const struct batch_set *allowed = bracket->allowed;
    double least = weight_below(belief, (double)bracket->passed->batch);
    double most = weight_below(belief, bracket->failed ? (double)bracket->failed->batch : INFINITY);
    double half = (least + most) / 2;

    uint64_t below = bracket->low + 1, above = bracket->high - 1;
    while (above - below > 1) {
        uint64_t middle = below + (above - below) / 2;
        if (weight_below(belief, (double)batch_at(allowed, middle)) < half)
            below = middle;
        else
            above = middle;
    }
    double short_by = half - weight_below(belief, (double)batch_at(allowed, below));
    double over_by = weight_below(belief, (double)batch_at(allowed, above)) - half;
    return short_by <= over_by ? below : above;
}

double belief_chance(const struct belief *belief, const struct bracket *bracket, uint64_t batch)
{
    double least = weight_below(belief, (double)bracket->passed->batch);
    double most = weight_below(belief, bracket->failed ? (double)bracket->failed->batch : INFINITY);
    return within_one((most - weight_below(belief, (double)batch)) / (most - least));
}
