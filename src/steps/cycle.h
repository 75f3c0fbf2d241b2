/* Finds, in a window of launches, the kernel that marks one forward and backward pass. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Kernels are numbered from 0 in order of first launch. */
typedef uint16_t kernel_id;
#define CYCLE_MAX_KERNELS ((size_t)1 << 16)
#define CYCLE_MAX_LAUNCHES ((size_t)1 << 21)

struct window {
    const kernel_id *launches;
    size_t length;
    const bool *is_graph; /* by kernel */
    size_t kernel_count;
};

struct cycle {
    bool found;
    kernel_id marker;
    uint32_t launches; /* of the marker, in the window */
    uint32_t gap;      /* the median number of launches from one to the next */
    uint32_t coverage; /* distinct kernels in a gap */
    bool gaps_alike;   /* each holds mostly the same kernels as the next */
    bool has_graph;
};

/* Working space: large, but touched only as far as a window needs. Start it zeroed. */
struct cycle_space {
    uint32_t positions[CYCLE_MAX_LAUNCHES]; /* grouped by kernel */
    uint32_t ends[CYCLE_MAX_KERNELS];       /* of each kernel's group */
    uint64_t seen_in[CYCLE_MAX_KERNELS];    /* the last gap that held this kernel */
    uint64_t gaps_counted;
    struct candidate {
        struct cycle cycle;
        uint32_t long_gaps; /* those not much shorter than the median */
        bool fills_window;  /* typical gaps are nearly all of it */
    } candidates[CYCLE_MAX_KERNELS];
};

/* Takes time in proportion to the window's length and the number of kernels. */
struct cycle cycle_find(struct cycle_space *space, struct window window);
