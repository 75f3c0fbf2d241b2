/* Picks sizes that programs tend to accept, when the first was rejected and none has passed. */
#pragma once

#include "search/bracket.h"

/* The first rejection among the trials that stand in the way of a first pass, or NULL. */
const struct trial *likely_first_rejection(const struct bracket *bracket, uint64_t first_batch);

/* The next size worth a try, or zero to give up. */
uint64_t likely_next(const struct bracket *bracket, uint64_t first_batch);
