/* A belief about where the edge lies, as a sum of simple shapes, and the size that halves it. */
#pragma once

#include "search/bracket.h"

#define BELIEF_MAX_GUESSES 8

/* Starts as a faint "anywhere from `low` to `high`", evenly in the logarithm of the size. */
struct belief {
    double low, high;
    struct guess {
        double weight, at, width;
        bool is_band;
    } guesses[BELIEF_MAX_GUESSES];
    size_t count;
};

/* Near `centre`, with the heavy tails of a Cauchy distribution. */
void belief_add_bump(struct belief *belief, double weight, double centre, double width);

/* Evenly from `start` to `start + width`. */
void belief_add_band(struct belief *belief, double weight, double start, double width);

/* The open rank whose trial is nearest to an even chance, given the bracket. */
uint64_t belief_split(const struct belief *belief, const struct bracket *bracket);

/* The belief that a size within the bracket passes. */
double belief_chance(const struct belief *belief, const struct bracket *bracket, uint64_t batch);
