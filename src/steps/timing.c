#include "steps/timing.h"

#include <math.h>

struct timing timing_of(const struct interval *intervals, size_t count)
{
    double steps = 0, elapsed_ns = 0;
    for (size_t i = 0; i < count; i++) {
        steps += (double)intervals[i].steps;
        elapsed_ns += (double)intervals[i].elapsed_ns;
    }
    if (steps == 0 || elapsed_ns == 0)
        return (struct timing){0};

    /* An interval of n steps has n times the variance of one. */
    double mean_ns = elapsed_ns / steps, squares = 0, terms = 0;
    for (size_t i = 0; i < count; i++) {
        if (!intervals[i].steps)
            continue;
        double excess = (double)intervals[i].elapsed_ns / mean_ns - (double)intervals[i].steps;
        squares += excess * excess / (double)intervals[i].steps;
        terms++;
    }
    double spread = terms > 1 ? sqrt(squares / (terms - 1)) : 0;
    return (struct timing){mean_ns / 1e9, spread, spread / sqrt(steps)};
}
