#include "search/trend.h"

#include <math.h>

/* One rise may be an evaluation pass or a long sequence; a leak rises in each part. */
#define PARTS 3

static const struct memory_sample *sample_at(const struct memory_sample *samples, size_t count,
                                             uint64_t step)
{
    size_t i = 0;
    while (i + 1 < count && samples[i + 1].step <= step)
        i++;
    return &samples[i];
}

struct trend trend_of(const struct memory_sample *samples, size_t count, uint64_t limit_bytes)
{
    if (count <= PARTS)
        return (struct trend){0};
    const struct memory_sample *last = &samples[count - 1];

    /* The run is cut in PARTS + 1, and the first part is left out as warm-up. */
    const struct memory_sample *start = sample_at(samples, count, last->step / (PARTS + 1));
    const struct memory_sample *previous = start;
    for (uint64_t part = 2; part <= PARTS + 1; part++) {
        const struct memory_sample *end =
            sample_at(samples, count, last->step * part / (PARTS + 1));
        if (end->step <= previous->step || end->peak_bytes <= previous->peak_bytes)
            return (struct trend){0};
        previous = end;
    }

    double rate =
        (double)(last->peak_bytes - start->peak_bytes) / (double)(last->step - start->step);
    double room_bytes = fmax(0, (double)limit_bytes - (double)last->peak_bytes);
    return (struct trend){true, rate, last->step + (uint64_t)fmin(room_bytes / rate, 1e18) + 1};
}
