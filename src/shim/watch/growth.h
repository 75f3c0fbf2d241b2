/* How fast a high-water mark has been rising, in constant space however long the program runs. */
#pragma once

#include <stdint.h>

enum {
    GROWTH_SPANS = 64
};

/* All zero before the first note. */
struct growth {
    uint64_t start_ns;
    unsigned span_bits;                   /* a span is 2^N ns, and doubles when all are used */
    unsigned latest;                      /* the span of the last note */
    uint64_t highest_bytes[GROWTH_SPANS]; /* by the end of each span */
};

struct growth_rate {
    uint64_t bytes, elapsed_ns;
};

void growth_note(struct growth *growth, uint64_t now_ns, uint64_t bytes);

static inline uint64_t growth_highest(const struct growth *growth)
{
    return growth->highest_bytes[growth->latest];
}

/* The rise over the second half of the time up to a note just made. The first half is left out
 * because loading a model says nothing about a leak. */
struct growth_rate growth_recent(const struct growth *growth, uint64_t now_ns);
