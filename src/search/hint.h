/* Starts a search from the answer of a similar one. It only picks sizes, and rules none out. */
#pragma once

#include "search/bracket.h"

/* The most sizes that a hint may spend before the search starts as any other does. */
#define HINT_MOST_TRIES 3

/* While nothing has passed: the next size that the hint suggests, or zero. */
uint64_t hint_opening(const struct plan_options *options, struct trials trials);

/* The hinted trial that failed, and not for lack of memory, before any passed; or NULL. */
const struct trial *hint_misfire(const struct plan_options *options, struct trials trials);

/* How many of the first trials were hinted sizes that failed. */
size_t hint_failures(const struct plan_options *options, struct trials trials);

/* The rank that would end the search by failing, if the first pass looks like the edge; or zero. */
uint64_t hint_closing(const struct plan_options *options, const struct bracket *bracket);
