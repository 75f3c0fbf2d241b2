/* How long steps take, and how much that can be trusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A stretch of one or more whole steps. */
struct interval {
    uint64_t steps;
    uint64_t elapsed_ns;
};

struct timing {
    double step_seconds; /* the mean; zero if there was nothing to time */
    /* Both are fractions of the mean, and zero with fewer than two intervals. */
    double spread; /* the standard deviation of one step */
    double error;  /* the standard error of the mean */
};

struct timing timing_of(const struct interval *intervals, size_t count);
