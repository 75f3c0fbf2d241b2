/* Tells whether a run's memory was still rising when it ended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_sample {
    uint64_t step;
    uint64_t peak_bytes; /* the most held up to then */
};

struct trend {
    bool rising;
    double bytes_per_step;
    uint64_t limit_step; /* where it would reach the limit at that rate */
};

/*
 * Samples are in order of step, as many or as few as were taken. Growth during warm-up, or a
 * single late jump, is not a trend.
 */
struct trend trend_of(const struct memory_sample *samples, size_t count, uint64_t limit_bytes);
