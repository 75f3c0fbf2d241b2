/* Words what a search found: its warnings, notes and advice. */
#pragma once

#include "cli/finder/results/results.h"
#include "cli/finder/search.h"

/* Fills in the result's warnings, notes and advice, and the figures that they name. */
void warnings_collect(const struct search *search, struct results *results);
