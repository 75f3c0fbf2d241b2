/* Outcomes that are not believed until the size has been run again, because the way in which the
 * trial was run may be to blame: warm, beside others, or beside another program. */
#pragma once

#include "cli/commands/find/history.h"

struct doubt {
    struct order order; /* its size, and how bytes are read */
    bool was_disturbed; /* by another program; a second time, that is a risk */
    /* If either of these is set, the next run must be cold and alone. */
    bool was_warm, had_company;
    const char *outcome;
};

struct doubts {
    struct doubt *items;
    size_t count, capacity;
};

/* The doubt about this trial, which is empty if there is none. */
struct doubt doubts_about(const struct doubts *doubts, struct order order);

/* Replaces the doubt about the same trial. */
void doubts_set(struct doubts *doubts, struct doubt doubt);

static inline bool doubts_want_plain_run(struct doubt doubt)
{
    return doubt.was_warm || doubt.had_company;
}

/* A word for how a trial ended, by which two runs of one size are compared. */
const char *doubts_outcome(const struct record *record, bool had_company);

/* Passing and running out of memory are believed, warm or not, until the confirming run. */
bool doubts_is_odd(const struct record *record, bool had_company);
