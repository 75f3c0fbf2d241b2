/* Chooses the sizes to run until one passes, and the ending if none does. */
#pragma once

#include "search/bracket.h"

/* Needs trials of which none that is trusted has passed. */
struct plan opening_next(const struct plan_options *options, struct trials trials);

/* Whether an error has sent those trials looking for a size that the program takes. */
bool opening_is_guessing(const struct plan_options *options, struct trials trials);

/* The small size that a search with no hint would have passed first, if it has yet to be run. */
uint64_t opening_skipped(const struct bracket *bracket);
