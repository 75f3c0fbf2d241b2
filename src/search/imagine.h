/* Guesses how a size that has not been run would fare, so that the next sizes can be foreseen. */
#pragma once

#include "search/goal.h"

/*
 * The trial that the planner would expect at `batch` if it passed, with its peaks on the current
 * lines and no higher than the limit, or if it ran out of memory. It is evidence of nothing.
 */
struct trial plan_imagine(const struct plan_options *options, struct trials trials, uint64_t batch,
                          bool passes);

/* The planner's belief that `batch` passes, from 0 to 1. It is 1 when nothing is known. */
double plan_chance(const struct plan_options *options, struct trials trials, uint64_t batch);
