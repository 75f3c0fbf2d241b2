/* Tells memory that has stopped growing, as when the data is shorter than the size, from memory
 * whose growth is still hidden. Each function needs a bracket in which some size has passed. */
#pragma once

#include "search/bracket.h"

/* No length goes beyond this unless its memory is seen to grow. */
#define PLATEAU_HORIZON 131072

/* Where the plateau begins, if the search should end because of it; or NULL. */
const struct sample *plateau_proven(const struct plan_options *options,
                                    const struct bracket *bracket);

/* Where it begins, if the search's answer lies on one and deserves a warning; or NULL. */
const struct sample *plateau_suspected(const struct bracket *bracket);

/* With no failure in sight: the rank to run in place of `wanted`, which may lie too far out. */
uint64_t plateau_restrain(const struct plan_options *options, const struct bracket *bracket,
                          uint64_t wanted);

/* When the largest allowed size has passed: a rank that would show a plateau below it, or zero. */
uint64_t plateau_check_top(const struct bracket *bracket);
