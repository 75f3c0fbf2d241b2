/* Decides how each trial is run, and when an answer has been confirmed. */
#pragma once

#include "search/goal.h"

struct order {
    uint64_t batch;
    uint64_t steps;     /* after the skipped ones; zero lets it finish */
    uint64_t read_byte; /* what the simulator's unknown one-byte reads return */
    bool confirming;
};

/* Whether the program meets the same in both, for however long it runs. */
static inline bool confirm_is_same_point(const struct order *one, const struct order *other)
{
    return one->batch == other->batch && one->read_byte == other->read_byte;
}

/* --steps and --confirm-steps. */
struct confirm_options {
    uint64_t steps, confirm_steps;
    bool to_the_end; /* the confirming run is not stopped at all */
    bool zeros_only; /* the program does not work with bytes read as ones */
};

/* Turns a plan into the next trial: a new size, or a confirming run. False if there is none. */
bool confirm_next(struct trials trials, struct confirm_options options, const struct plan *plan,
                  struct order *order);

/* The trusted pass of this size with `read_byte`, if there is one. */
const struct trial *confirm_pass(struct trials trials, uint64_t batch, uint64_t read_byte);

/* A new trial as the planner must see it: a size that passed with bytes read both ways is as good
 * as the worse of the two. */
struct trial confirm_worse_way(struct trials earlier, struct trial trial);
