/* Counts and times the steps that a program reports in its output, by --step-regex. */
#pragma once

#include "cli/base/pattern.h"
#include "cli/trial/backing.h"
#include "steps/timing.h"

struct printed_steps {
    struct work_source work; /* set it after opening; without one, every printed step counts */

    uint64_t steps;       /* those in which the GPU worked */
    uint64_t all_steps;   /* and the rest */
    uint64_t timed_steps; /* those inside `intervals` */
    struct interval *intervals;
    size_t interval_count, interval_capacity;

    struct pattern pattern;
    uint64_t skip_steps, last_ns, line_ns, untimed_until_ns;
    bool last_was_timed;
    uint64_t first, highest, previous, changes; /* of the numbers since the count last began anew */
    struct backing backing;
};

int printed_open(struct printed_steps *printed, const char *pattern, uint64_t skip_steps,
                 struct error *error);
void printed_close(struct printed_steps *printed);

/* Lines that were read together have the same time. Each of `processes` may print every step. */
void printed_take(struct printed_steps *printed, const char *line, uint64_t time_ns,
                  uint64_t processes);

/* The steps of a program that has ended. */
uint64_t printed_final_steps(const struct printed_steps *printed);

/* Drops what has been timed so far, and does not time the lines that have piled up. */
void printed_time_anew(struct printed_steps *printed, uint64_t now_ns);
