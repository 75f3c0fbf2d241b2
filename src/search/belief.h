/* A belief about where the edge lies, as a sum of simple shapes, and the sizes that divide it.
 * Its positions and widths are linear sizes: see curve.h. */
#pragma once

#include "search/bracket.h"

#define BELIEF_MAX_GUESSES 12

/* Starts as a faint "anywhere from `low` to `high`", evenly in the logarithm of the size. */
struct belief {
    double low, high;
    struct guess {
        double weight, at, width, stair;
        bool is_band;
    } guesses[BELIEF_MAX_GUESSES];
    size_t count;
    /* The shares of their weight that edges below `least` and above `most` lose. */
    double least, most, doubt_below, doubt_above;
};

/* Near `centre`, with the heavy tails of a Cauchy distribution. */
void belief_add_bump(struct belief *belief, double weight, double centre, double width);

/* Evenly from `start` to `start + width`. */
void belief_add_band(struct belief *belief, double weight, double start, double width);

/* The same, but moved down to a whole multiple of `stair`, unless that is zero. */
void belief_add_stairs(struct belief *belief, double weight, double start, double width,
                       double stair);

/* The weight of the edges below `linear`, which are those at which it would fail. */
double belief_weight_below(const struct belief *belief, double linear);

/* The open rank whose chance of passing is nearest to `chance`, given the bracket. */
uint64_t belief_split(const struct belief *belief, const struct bracket *bracket, double chance);

/* The belief that a size within the bracket passes. */
double belief_chance(const struct belief *belief, const struct bracket *bracket, uint64_t batch);
