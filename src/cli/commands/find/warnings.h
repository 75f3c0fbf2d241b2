/* Words what a search found: its warnings, its notes, and why it ended with no answer. */
#pragma once

#include "cli/commands/find/search.h"

enum {
    REMARKS_MAX = 32
};

/* Both lists end with NULL. */
struct remarks {
    char *warnings[REMARKS_MAX + 1], *notes[REMARKS_MAX + 1];
    struct advice advice; /* all zero without an answer */
    uint64_t processes;
    uint64_t confirmed_steps;
    uint64_t limit_step; /* where rising memory would reach the limit, or zero */
};

void remarks_collect(const struct search *search, struct remarks *remarks);

/* For a plan that is neither running nor found. Returns the exit code. */
int remarks_explain_ending(const struct search *search, struct error *message);
