/* Counts and times the steps that a program reports in its output, by --step-regex. */
#pragma once

#include "cli/trial/pattern.h"
#include "steps/timing.h"

struct printed_steps {
    uint64_t steps;
    uint64_t timed_steps; /* those inside `intervals` */
    struct interval *intervals;
    size_t interval_count, interval_capacity;

    struct pattern pattern;
    uint64_t skip_steps, last_ns;
    bool last_was_timed;
    uint64_t first, highest, previous, changes; /* of the numbers since the count last began anew */
};

int printed_open(struct printed_steps *printed, const char *pattern, uint64_t skip_steps,
                 struct error *error);
void printed_close(struct printed_steps *printed);

/* Lines that were read together have the same time. Each of `processes` may print every step. */
void printed_take(struct printed_steps *printed, const char *line, uint64_t time_ns,
                  uint64_t processes);
