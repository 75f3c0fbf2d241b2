/* Tells from live memory, step by step, whether a run leaks, is uneven or is still growing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The least and the most that was live in one stretch of a run. */
struct stretch {
    uint64_t step; /* the steps done by its end */
    uint64_t floor_bytes, peak_bytes;
};

/* In order, with the warm-up left out. */
struct stretches {
    const struct stretch *items;
    size_t count;
};

/* What lasts from step to step: the lowest floor of the later half. Zero if there are too few. */
uint64_t shape_floor(struct stretches run);

/* The highest floor of its thirds, which one short batch does not lower. Zero likewise. */
uint64_t shape_high_floor(struct stretches run);

/* Bytes a step by which the floor keeps rising, or zero. */
double shape_rise(struct stretches run);

/* The same for a peak that never falls, and may climb in stairs far apart. The warm-up is in it. */
double shape_climb(struct stretches run);

/* For a run with no steps to go by. Too few stretches to tell count as growing. */
bool shape_is_growing(struct stretches run);

/* What steps need above their floor: the lower quartile, and the most. */
struct needs {
    uint64_t usual_bytes, most_bytes;
};

struct needs shape_needs(struct stretches run);

/* Bytes a step by which that need has lately risen, if it only rises, as with sorted data. */
double shape_need_climb(struct stretches run);

/* How it varies. All zero for a run that is even, that repeats itself, or that is sorted. */
struct unevenness {
    double
        spread; /* between the quartiles, as a share. The rest needs a wide one, and more steps. */
    uint64_t low_bytes, high_bytes; /* the quartiles */
    uint64_t most_bytes;
    uint64_t expected_bytes; /* the most to expect within SHAPE_HORIZON_STEPS */
    double tail;             /* that grows with this power of the steps */
};

#define SHAPE_HORIZON_STEPS 10000

/* `is_blurred`: the stretches do not end where steps do, which hides that a run repeats itself. */
struct unevenness shape_unevenness(struct stretches run, bool is_blurred);
