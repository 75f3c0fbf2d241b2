/* Tells a rule on multiples from a lone rejected size and from a ceiling, once a size has passed.
 */
#pragma once

#include "search/bracket.h"

/* The factor that all passes share, if a rejected size above one of them lacks it; or else 1. */
uint64_t rejections_factor(struct trials trials);

/*
 * Each of these returns a size to run, or zero. `whole` is over all the allowed sizes, and
 * `multiples` over those with that factor.
 */

/* Just past the rejection that bounds the search, unless a ceiling is already in sight. */
uint64_t rejections_look_past(const struct bracket *whole, const struct bracket *multiples);

/* With the edge among the multiples found: a size that would pass if the factor is too coarse, or
 * if the rejection above the edge stands alone. */
uint64_t rejections_check_edge(const struct bracket *whole, const struct bracket *multiples);

/* Sets a found plan's `multiple_of` and `bound`. */
void rejections_conclude(const struct bracket *whole, const struct bracket *multiples,
                         struct plan *plan);
