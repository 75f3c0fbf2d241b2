/* The search for the smallest size whose speed is as good as the best. */
#pragma once

#include "search/bracket.h"

/* Speeds this close count as equal. */
#define FASTEST_TOLERANCE 0.02
/* A size is timed up to this many times when noise could decide the answer. */
#define FASTEST_MAX_RUNS 3

/* Whether a speed is as good as the best, given their standard errors as shares of them. */
bool fastest_is_tied(double speed, double error, double best_speed, double best_error);

/* Needs a bracket in which some size has passed. Leaves what is common to both goals unset. */
struct plan fastest_next(const struct bracket *bracket, unsigned patience);
