#include "steps/trend.h"

#include <math.h>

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
    if (!count)
        return (struct trend){0};
    /*
     * The first quarter is warm-up. After it, one rise may be an evaluation pass or a long
     * sequence, but a leak rises in both halves of the rest.
     */
    const struct memory_sample *last = &samples[count - 1];
    const struct memory_sample *start = sample_at(samples, count, last->step / 4);
    const struct memory_sample *middle = sample_at(samples, count, last->step * 5 / 8);
    if (start->step >= middle->step || start->peak_bytes >= middle->peak_bytes ||
        middle->step >= last->step || middle->peak_bytes >= last->peak_bytes)
        return (struct trend){0};

    double rate =
        (double)(last->peak_bytes - start->peak_bytes) / (double)(last->step - start->step);
    double room_bytes = fmax(0, (double)limit_bytes - (double)last->peak_bytes);
    return (struct trend){true, rate, last->step + (uint64_t)fmin(room_bytes / rate, 1e18) + 1};
}
