/* Words what a search found: its warnings, notes and advice. */
#pragma once

#include "cli/commands/find/results/results.h"
#include "cli/commands/find/search.h"

/* Fills in the result's warnings, notes and advice, and the figures that they name. */
void warnings_collect(const struct search *search, struct results *results);
