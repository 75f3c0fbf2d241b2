/* When nothing fits: the run that measures what would, and what can be said without it. */
#pragma once

#include "cli/finder/results/results.h"
#include "cli/finder/search.h"
#include "cli/render/follower.h"

/* The run on a larger simulated card that is still to be made, if there is one. */
bool need_order(const struct search *search, struct order *order);

/* The search's cards with far more memory, as --sim takes them. The caller frees it. */
char *need_larger_card(const struct search *search);
uint64_t need_larger_bytes(const struct search *search);

/* Keeps the finished run in the history. `follower` has read its trace, or is NULL. */
void need_keep(struct search *search, const struct record *record, struct follower *follower);

/* Zero unless nothing fits, and that run showed the need. */
uint64_t need_bytes(const struct search *search);

/* All zero unless nothing fits. */
struct need need_of(const struct search *search);
