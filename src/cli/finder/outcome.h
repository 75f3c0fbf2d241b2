/* Turns a search that is over into its one result. */
#pragma once

#include "cli/finder/results/results.h"
#include "cli/finder/search.h"

/* Returns the exit code. The results point into the search. */
int outcome_of(const struct search *search, struct results *results);

/* Says how to go on, and returns the exit code. */
int outcome_interrupted(const char *folder, struct error *message);
