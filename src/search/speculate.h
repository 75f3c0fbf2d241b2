/* Chooses trials for free jobs, and tells which of those that run no longer matter. */
#pragma once

#include "search/confirm.h"

struct orders {
    const struct order *items;
    size_t count;
};

/* The trial that is likeliest to be wanted once those that are running have ended, if its chance is
 * at least `least_chance`. Before memory shows a slope, none has more than a slight one. */
bool speculate_next(const struct plan_options *options, struct samples samples,
                    struct orders running, double least_chance, struct order *order);

/* Whether the outcome of a trial could still move the answer, or confirm it. */
bool speculate_matters(const struct plan_options *options, struct samples samples,
                       const struct order *order);
