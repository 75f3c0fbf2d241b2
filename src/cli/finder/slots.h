/* The trials that are running, each in the slot of one job. */
#pragma once

#include "cli/finder/jobs.h"
#include "cli/finder/runner.h"
#include "cli/finder/warmth.h"

struct slot {
    struct search *search;
    struct attempt attempt;
    struct comparison comparison;
    bool had_company, is_hung;
    const char *why_dropped; /* or NULL while its outcome is wanted */
    uint64_t activity, active_ns, patience_ns;
};

/* All zero is empty. */
struct slots {
    struct pool pool;
    struct slot *items[FIND_MOST_JOBS]; /* NULL where the job is free */
    uint64_t looked_ns;
    uint64_t longest_ns; /* of the trials that have ended */
};

/* What goes in a `for` over the slots, free ones included. */
#define EACH_SLOT(name, slots)                 \
    struct slot *const *name = (slots)->items; \
    name < (slots)->items + FIND_MOST_JOBS;    \
    name++

enum slot_start {
    SLOT_COLD,
    SLOT_WARM, /* if `warm` can fork it */
    SLOT_ON_LARGER_CARD,
};

/* Starts a trial, or else sets the search's failure. */
void slots_start(struct slots *slots, struct search *search, const struct jobs *jobs,
                 struct order order, enum slot_start how, struct warm *warm);

size_t slots_count(const struct slots *slots, const struct search *search);

/* Moves every trial on, and shows that. Takes out one that is over, for slots_free; or NULL. */
struct slot *slots_turn(struct slots *slots, const struct jobs *jobs);
void slots_free(struct slot *slot);

/* Stops a trial, whose outcome will not be used. `slot` may be NULL. */
void slots_drop(struct slot *slot, const char *why);

/* Those of one search, or with NULL of all. */
void slots_drop_all(struct slots *slots, const struct search *search, const char *why);
