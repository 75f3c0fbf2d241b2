/* Chooses the sizes to run until one passes, and the ending if none does. */
#pragma once

#include "search/bracket.h"

/* Needs a bracket in which nothing has passed. */
struct plan first_size_next(const struct plan_options *options, const struct bracket *bracket);

/* Whether an error has sent such a search looking for a size that the program takes. */
bool first_size_is_guessing(const struct bracket *bracket);
