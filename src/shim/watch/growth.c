#include "shim/watch/growth.h"

enum {
    FIRST_SPAN_BITS = 23 /* about 8 ms */
};

static void fill_to(struct growth *growth, uint64_t span)
{
    for (; growth->latest < span && growth->latest + 1 < GROWTH_SPANS; growth->latest++)
        growth->highest_bytes[growth->latest + 1] = growth_highest(growth);
}

void growth_note(struct growth *growth, uint64_t now_ns, uint64_t bytes)
{
    if (!growth->span_bits)
        *growth = (struct growth){.start_ns = now_ns, .span_bits = FIRST_SPAN_BITS};
    while ((now_ns - growth->start_ns) >> growth->span_bits >= GROWTH_SPANS) {
        fill_to(growth, GROWTH_SPANS);
        for (unsigned i = 0; i < GROWTH_SPANS / 2; i++)
            growth->highest_bytes[i] = growth->highest_bytes[2 * i + 1];
        growth->latest = GROWTH_SPANS / 2 - 1;
        growth->span_bits++;
    }
    fill_to(growth, (now_ns - growth->start_ns) >> growth->span_bits);
    if (bytes > growth_highest(growth))
        growth->highest_bytes[growth->latest] = bytes;
}

struct growth_rate growth_recent(const struct growth *growth, uint64_t now_ns)
{
    unsigned skipped = growth->latest / 2;
    uint64_t earlier_bytes = skipped ? growth->highest_bytes[skipped - 1] : 0;
    return (struct growth_rate){growth_highest(growth) - earlier_bytes,
                                now_ns - growth->start_ns -
                                    ((uint64_t)skipped << growth->span_bits)};
}
