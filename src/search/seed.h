/* Chooses a search's second size from the answer of a like search. It rules no size out. */
#pragma once

#include "search/bracket.h"

/* A rank, or zero if the seed has nothing to say. Needs a bracket in which some size has passed. */
uint64_t seed_probe(const struct plan_options *options, const struct bracket *bracket);
