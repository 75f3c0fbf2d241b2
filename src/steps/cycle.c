/*
 * Kernels recur at every scale: in each layer, each pass and each optimizer step. What sets a pass
 * apart is that it is the shortest cycle that holds most of the kinds of kernel.
 */
#include "steps/cycle.h"

#include <stdlib.h>
#include <string.h>

#define MIN_LAUNCHES 4
/* A gap is typical if it is within this factor of the median. */
#define TYPICAL 1.5
/* A marker's share of the best coverage; less will do for a cycle that fills the window. */
#define MIN_SHARE 0.7
#define MIN_SHARE_IF_FILLING 0.4
#define FILLING 0.85
/* The share of its kernels that a gap has in common with the next, for them to be alike. */
#define ALIKE 0.7
/* Medians come from samples, which keeps the work linear. */
#define GAP_SAMPLES 255
#define COVERAGE_SAMPLES 11

/* Where one kernel was launched. */
struct positions {
    const uint32_t *at;
    uint32_t gaps; /* one fewer than the launches */
};

static void group_by_kernel(struct cycle_space *space, struct window window)
{
    memset(space->ends, 0, window.kernel_count * sizeof *space->ends);
    for (size_t i = 0; i < window.length; i++)
        space->ends[window.launches[i]]++;
    uint32_t start = 0;
    for (size_t kernel = 0; kernel < window.kernel_count; kernel++) {
        uint32_t count = space->ends[kernel];
        space->ends[kernel] = start;
        start += count;
    }
    for (size_t i = 0; i < window.length; i++)
        space->positions[space->ends[window.launches[i]]++] = (uint32_t)i;
}

static uint32_t gap_at(struct positions positions, uint32_t index)
{
    return positions.at[index + 1] - positions.at[index];
}

/* Steps of the golden ratio spread evenly and, unlike a stride, never fall in with a period. */
static uint32_t sample_index(uint32_t sample, uint32_t samples, uint32_t count)
{
    return count <= samples ? sample : (uint32_t)((uint64_t)(sample * 0x9e3779b9U) * count >> 32);
}

static int compare_u32(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static uint32_t median_gap(struct positions positions)
{
    uint32_t gaps[GAP_SAMPLES], count = 0;
    for (; count < GAP_SAMPLES && count < positions.gaps; count++)
        gaps[count] = gap_at(positions, sample_index(count, GAP_SAMPLES, positions.gaps));
    qsort(gaps, count, sizeof *gaps, compare_u32);
    return gaps[count / 2];
}

/* Among many kernels launched at random, some are evenly spaced by luck; none keeps its company. */
static bool keeps_company(struct window window, struct positions positions)
{
    uint32_t same = 0;
    for (uint32_t i = 1; i < positions.gaps; i++) {
        const uint32_t *at = positions.at + i;
        same += window.launches[at[-1] + 1] == window.launches[at[0] + 1] ||
                window.launches[at[0] - 1] == window.launches[at[1] - 1];
    }
    return 2 * same >= positions.gaps;
}

static bool is_regular(struct candidate *candidate, struct positions positions, size_t length)
{
    uint32_t median = candidate->cycle.gap = median_gap(positions);
    uint32_t typical = 0;
    double span = 0;
    for (uint32_t i = 0; i < positions.gaps; i++) {
        uint32_t gap = gap_at(positions, i);
        if (TYPICAL * gap < median)
            continue;
        candidate->long_gaps++;
        if (gap <= TYPICAL * median) {
            typical++;
            span += gap;
        }
    }
    candidate->fills_window = span >= FILLING * (double)length;
    return 3 * typical >= 2 * positions.gaps && 2 * span >= (double)length;
}

struct contents {
    uint32_t kinds, shared; /* distinct kernels, and those also in the gap counted just before */
    bool has_graph;
};

static struct contents contents_of(struct cycle_space *space, struct window window,
                                   struct positions positions, uint32_t index)
{
    struct contents contents = {0};
    uint64_t stamp = ++space->gaps_counted;
    for (uint32_t i = positions.at[index]; i < positions.at[index + 1]; i++) {
        kernel_id kernel = window.launches[i];
        contents.kinds += space->seen_in[kernel] != stamp;
        contents.shared += space->seen_in[kernel] == stamp - 1;
        contents.has_graph |= window.is_graph[kernel];
        space->seen_in[kernel] = stamp;
    }
    return contents;
}

static void measure_coverage(struct cycle *cycle, struct cycle_space *space, struct window window,
                             struct positions positions)
{
    uint32_t coverages[COVERAGE_SAMPLES], count = 0, with_graph = 0, alike = 0;
    for (; count < COVERAGE_SAMPLES && count < positions.gaps - 1; count++) {
        uint32_t index = sample_index(count, COVERAGE_SAMPLES, positions.gaps - 1);
        struct contents gap = contents_of(space, window, positions, index);
        struct contents next = contents_of(space, window, positions, index + 1);
        /* The poorer, so that a kernel launched twice a pass is judged by half a pass. */
        coverages[count] = gap.kinds < next.kinds ? gap.kinds : next.kinds;
        alike += next.shared >= ALIKE * coverages[count];
        with_graph += gap.has_graph && next.has_graph;
    }
    qsort(coverages, count, sizeof *coverages, compare_u32);
    cycle->coverage = coverages[count / 2];
    cycle->gaps_alike = 2 * alike > count;
    cycle->has_graph = 2 * with_graph > count;
}

/* Long gaps of about one length are the same cycle entered at different points. */
#define LONG_GAP 256
#define MAX_LONG_CYCLES 1024

static size_t find_candidates(struct cycle_space *space, struct window window)
{
    const struct cycle *measured[MAX_LONG_CYCLES];
    size_t count = 0, measured_count = 0;
    for (size_t kernel = 0; kernel < window.kernel_count; kernel++) {
        uint32_t start = kernel ? space->ends[kernel - 1] : 0;
        uint32_t launches = space->ends[kernel] - start;
        struct positions positions = {space->positions + start, launches - 1};
        struct candidate *candidate = &space->candidates[count];
        struct cycle *cycle = &candidate->cycle;
        *candidate = (struct candidate){.cycle = {true, (kernel_id)kernel, .launches = launches}};
        if (launches < MIN_LAUNCHES || !is_regular(candidate, positions, window.length) ||
            !keeps_company(window, positions))
            continue;
        count++;

        size_t like = 0;
        while (like < measured_count &&
               llabs((long long)measured[like]->gap - cycle->gap) > cycle->gap / 64)
            like++;
        if (like < measured_count) {
            cycle->coverage = measured[like]->coverage;
            cycle->gaps_alike = measured[like]->gaps_alike;
            cycle->has_graph = measured[like]->has_graph;
            continue;
        }
        measure_coverage(cycle, space, window, positions);
        if (cycle->gap >= LONG_GAP && measured_count < MAX_LONG_CYCLES)
            measured[measured_count++] = cycle;
    }
    return count;
}

static bool covers_enough(const struct candidate *candidate, uint32_t best_coverage)
{
    /* With accumulation, the optimizer's kernels can be half of all the kinds. */
    bool filling = candidate->fills_window && candidate->cycle.gaps_alike;
    return candidate->cycle.coverage >=
           (filling ? MIN_SHARE_IF_FILLING : MIN_SHARE) * best_coverage;
}

static bool same_cycle(const struct candidate *a, const struct candidate *b)
{
    return llabs((long long)a->long_gaps - b->long_gaps) <= 1 + b->long_gaps / 32 &&
           llabs((long long)a->cycle.gap - b->cycle.gap) <= b->cycle.gap / 8 &&
           a->cycle.coverage >= b->cycle.coverage - b->cycle.coverage / 8;
}

struct cycle cycle_find(struct cycle_space *space, struct window window)
{
    group_by_kernel(space, window);
    const struct candidate *first = space->candidates,
                           *end = first + find_candidates(space, window);

    uint32_t best_coverage = 0;
    for (const struct candidate *candidate = first; candidate < end; candidate++)
        if (candidate->cycle.coverage > best_coverage)
            best_coverage = candidate->cycle.coverage;
    const struct candidate *commonest = NULL;
    for (const struct candidate *candidate = first; candidate < end; candidate++)
        if (covers_enough(candidate, best_coverage) &&
            (!commonest || candidate->long_gaps > commonest->long_gaps))
            commonest = candidate;
    if (!commonest)
        return (struct cycle){0};

    /*
     * Of the kernels that mark that cycle, take the last to have first appeared. Initialisation
     * and evaluation are least likely to use it, and the choice holds as the window moves.
     */
    const struct candidate *marker = end - 1;
    while (!same_cycle(marker, commonest))
        marker--;
    return marker->cycle;
}
