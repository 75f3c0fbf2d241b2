/* Finds the reasons why an answer may not last. */
#pragma once

#include "cli/finder/results/results.h"
#include "cli/finder/search.h"

/* Adds them to the results, and notes on what looks like one and is not. */
void risks_collect(const struct search *search, struct results *results);
