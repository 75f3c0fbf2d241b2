/* Plays a search on with imagined trials: to fill more jobs, and to tell how long it will take. */
#pragma once

#include "search/confirm.h"

struct outlook {
    struct plan_options options;
    struct confirm_options confirm;
    struct trials trials;
};

struct orders {
    const struct order *items;
    size_t count;
};

/* The trial that is likeliest to be wanted once those that are running have ended, if any is. */
bool foresee_beside(const struct outlook *outlook, struct orders running, struct order *order);

/* Whether the outcome of a trial could still move the answer, or confirm it. */
bool foresee_matters(const struct outlook *outlook, const struct order *order);

struct runs_left {
    double trials, confirmations;
};

/* The runs to expect from here to the end, one at a time. `is_warm`: those before it will be. */
struct runs_left foresee_runs(const struct outlook *outlook, bool is_warm);
