/*
 * A search is a binary tree whose leaves are the possible edges, in order. Each edge has a depth
 * that it may not exceed. Such a tree exists exactly if the leaves, each 2^-depth wide and aligned
 * to its own width, can be laid in order within a length of 1.
 */
#include "search/budget.h"

#include <stdbool.h>

typedef unsigned __int128 length;
#define WHOLE_BITS 80

static int log2_floor(uint64_t value)
{
    return 63 - __builtin_clzll(value);
}

/* The edges from one up to `last` all take the baseline at least `runs` runs. */
struct stretch {
    uint64_t last;
    int runs;
};

static struct stretch stretch_at(uint64_t top, uint64_t edge)
{
    if (edge == 0)
        return (struct stretch){0, 1};
    int doublings = log2_floor(edge);
    uint64_t start = (uint64_t)1 << doublings;
    if (edge == top)
        return (struct stretch){top, doublings + (top == start ? 1 : 2)};
    uint64_t end = 2 * start < top ? 2 * start : top;
    return (struct stretch){end - 1, doublings + 2 + log2_floor(end - start)};
}

uint64_t budget_runs(uint64_t top, uint64_t edge)
{
    return (uint64_t)stretch_at(top, edge).runs + BUDGET_EXTRA_RUNS;
}

static bool reachable(uint64_t top, uint64_t first, uint64_t last, uint64_t used)
{
    length end = 0;
    for (uint64_t edge = first; edge <= last;) {
        struct stretch stretch = stretch_at(top, edge);
        uint64_t stop = stretch.last < last ? stretch.last : last;
        int64_t depth = stretch.runs + BUDGET_EXTRA_RUNS - (int64_t)used;
        if (depth < 0)
            return false;
        length width = (length)1 << (WHOLE_BITS - depth);
        end = ((end + width - 1) & ~(width - 1)) + width * (stop - edge + 1);
        edge = stop + 1;
    }
    return end <= (length)1 << WHOLE_BITS;
}

uint64_t budget_clamp(uint64_t top, uint64_t low, uint64_t high, uint64_t used, uint64_t wanted)
{
    /* Runs that were not this search's choice may have overspent: then count from here. */
    while (used && !reachable(top, low, high - 1, used))
        used--;

    uint64_t highest = low + 1; /* whose failure leaves a search that ends in time */
    for (uint64_t above = high; above - highest > 1;) {
        uint64_t middle = highest + (above - highest) / 2;
        if (reachable(top, low, middle - 1, used + 1))
            highest = middle;
        else
            above = middle;
    }
    uint64_t lowest = high - 1; /* whose passing does */
    for (uint64_t below = low; lowest - below > 1;) {
        uint64_t middle = below + (lowest - below) / 2;
        if (reachable(top, middle, high - 1, used + 1))
            lowest = middle;
        else
            below = middle;
    }
    return wanted < lowest ? lowest : wanted > highest ? highest : wanted;
}
