/* Works round sizes that the program rejects: finds one that it takes, and then tells a rule on
 * multiples from a lone rejected size and from a ceiling. */
#pragma once

#include "search/bracket.h"

/* While nothing has passed: the next size that programs tend to accept, or zero to give up. */
uint64_t rejected_guess(const struct bracket *bracket, uint64_t first_batch);

/* The factor that all passes share, if a rejected size above one of them lacks it; or else 1. */
uint64_t rejected_factor(struct samples samples);

/*
 * Each of these returns a size to run, or zero. `whole` is over all the allowed sizes, and
 * `multiples` over those with that factor.
 */

/* Just past the rejection that bounds the search, unless a ceiling is already in sight. */
uint64_t rejected_look_past(const struct bracket *whole, const struct bracket *multiples);

/* With the edge among the multiples found: a size that would pass if the factor is too coarse, or
 * if the rejection above the edge stands alone. */
uint64_t rejected_check_edge(const struct bracket *whole, const struct bracket *multiples);

/* Sets a found plan's `multiple_of` and `bound`. */
void rejected_conclude(const struct bracket *whole, const struct bracket *multiples,
                       struct plan *plan);
