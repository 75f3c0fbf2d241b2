/* Drives one search: starts the trials that it wants, and takes in what they show. */
#pragma once

#include "cli/finder/doubts.h"
#include "cli/finder/slots.h"
#include "search/foresee.h"

/* What searches that run side by side share. */
struct rig {
    struct jobs jobs;
    struct slots slots;
    struct warm warm;
    bool is_cold; /* warm trials have been given up for all, or do not pay */
};

struct loop {
    struct search *search;
    struct rig *rig;
    struct doubts doubts;
    bool has_allowed_for_chance; /* a second time, it is none */
    struct order step_down;      /* for the size below one that failed by chance; or all zero */

    /* From the trials so far. */
    struct outlook outlook;
    struct order wanted;
    enum {
        WANTS_NOTHING,
        WANTS_PLANNED,
        WANTS_REFERENCE, /* see judging_missing_reference */
        WANTS_STEP_DOWN,
        WANTS_COLD_CHECK, /* see warmth_unchecked */
        WANTS_NEED,       /* see need_order */
    } wants;
};

void loop_open(struct loop *loop, struct search *search, struct rig *rig);

/* Starts the trial that it waits for, if there is room; with `guesses`, others beside that. */
void loop_fill(struct loop *loop, bool guesses);

/* Whether that trial must have the machine to itself. */
bool loop_wants_quiet(const struct loop *loop);

void loop_take_in(struct loop *loop, struct slot *slot);

bool loop_is_over(const struct loop *loop);

/* The plan is then PLAN_RUN if we were interrupted or the search has failed. */
void loop_close(struct loop *loop);
