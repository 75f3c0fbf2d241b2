#include "cli/trace/peaks.h"

#include "cli/base/memory.h"

#include <stdlib.h>

struct peaks_span *peaks_open(struct peaks *peaks, const struct peaks_sums *extra)
{
    struct peaks_span *span = xchecked(malloc(sizeof *span));
    *span = (struct peaks_span){.earlier = peaks->last ?: &peaks->start, .highest = *extra};
    return peaks->last = span->earlier->later = span;
}

void peaks_close(struct peaks *peaks, struct peaks_span *span, const struct peaks_sums *sizes)
{
    struct peaks_span *earlier = span->earlier;
    for (unsigned sum = 0; sum < PEAKS_SUMS; sum++) {
        peaks->last->lift.bytes[sum] += sizes->bytes[sum];
        earlier->lift.bytes[sum] -= sizes->bytes[sum];
        uint64_t highest = span->highest.bytes[sum] - earlier->lift.bytes[sum];
        if ((int64_t)(highest - earlier->highest.bytes[sum]) > 0)
            earlier->highest.bytes[sum] = highest;
        earlier->lift.bytes[sum] += span->lift.bytes[sum];
    }
    earlier->later = span->later;
    if (span->later)
        span->later->earlier = earlier;
    else
        peaks->last = earlier;
    free(span);
}

uint64_t peaks_highest(const struct peaks *peaks, unsigned sum)
{
    return peaks->start.highest.bytes[sum] + peaks->start.lift.bytes[sum];
}
