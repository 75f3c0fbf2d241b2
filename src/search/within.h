/* Ends a search once a pass and a failure are close enough, and aims its probes at such a pair. */
#pragma once

#include "search/belief.h"

/* Whether the size that failed lies within this share above the one that passed. */
bool within_is_reached(const struct bracket *bracket, uint64_t millionths);

/* The highest rank whose failure would make this one the answer. */
uint64_t within_rung_above(const struct bracket *bracket, uint64_t rank, uint64_t millionths);

/* The open rank after which the fewest runs are expected. Needs a pass, and an open size. */
uint64_t within_aim(const struct belief *belief, const struct bracket *bracket,
                    uint64_t millionths);
