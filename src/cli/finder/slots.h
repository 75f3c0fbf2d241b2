/* The trials that are running, each in the slot of one job. */
#pragma once

#include "cli/finder/jobs.h"
#include "cli/finder/runner.h"
#include "cli/finder/warmth.h"

struct slot {
    struct attempt attempt;
    struct comparison comparison;
    bool had_company, is_hung;
    const char *why_dropped; /* or NULL while its outcome is wanted */
    uint64_t activity, active_ns;
};

/* All zero is empty. */
struct slots {
    struct pool pool;
    struct slot *items[FIND_MOST_JOBS]; /* NULL where the job is free */
    uint64_t looked_ns;
};

/* What goes in a `for` over the slots, free ones included. */
#define EACH_SLOT(name, slots)                 \
    struct slot *const *name = (slots)->items; \
    name < (slots)->items + FIND_MOST_JOBS;    \
    name++

/* Starts a trial, warm if `warm` can fork it; or else sets the search's failure. */
void slots_start(struct slots *slots, struct search *search, const struct jobs *jobs,
                 struct order order, struct warm *warm);

/* Moves every trial on, and shows that. Takes out one that is over, which the caller frees; or
 * NULL.
 */
struct slot *slots_turn(struct slots *slots, const struct search *search, const struct jobs *jobs);

/* Stops a trial, whose outcome will not be used. `slot` may be NULL. */
void slots_drop(struct slot *slot, const char *why);
void slots_drop_all(struct slots *slots, const char *why);
