/* Words what a search found: its warnings, its notes, and why it ended with no answer. */
#pragma once

#include "cli/commands/find/results/results.h"
#include "cli/commands/find/search.h"

/* Fills in the result's warnings, notes and advice, and the figures that they name. */
void warnings_collect(const struct search *search, struct results *results);

/* For a plan that is neither running nor found. Returns the exit code. */
int warnings_explain_ending(const struct search *search, struct error *message);
