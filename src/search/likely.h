/* Picks sizes that programs tend to accept, when the first was rejected and none has passed. */
#pragma once

#include "search/bracket.h"

/* The first rejection among the trials that stand in the way of a first pass, or NULL. */
const struct trial *likely_first_rejection(const struct bracket *bracket, uint64_t first_batch);

/* The likely sizes in turn, from index 0 up to the first that gives zero. */
uint64_t likely_at(const struct bracket *bracket, size_t index);

/* The next size worth a try, or zero to give up. The hinted tries do not use up its own. */
uint64_t likely_next(const struct bracket *bracket, uint64_t first_batch, size_t hinted_tries);
