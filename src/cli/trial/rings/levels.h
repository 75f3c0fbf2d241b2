/* Reads what one process holds of the driver's memory, and cuts that into steps by its launches. */
#pragma once

#include "cli/trial/observation.h"
#include "cli/trial/rings/series.h"
#include "common/launch_ring.h"

/* Zero it. */
struct levels {
    struct ring_memory memory;
    uint64_t taken;
    struct ring_level last;
    uint64_t peak_bytes, largest_rise_bytes;
    /* One for each place between two launches at which the level moved; `step` counts launches. */
    struct series moves;
};

void levels_take(struct levels *levels, const struct launch_ring *ring, bool is_alive);

bool levels_are_growing(const struct levels *levels, uint64_t launches);

/* Fills in the floor, the rise and the unevenness of the last `steps` steps. */
void levels_describe(const struct levels *levels, uint64_t launches, uint64_t steps,
                     double launches_per_step, struct observation *seen);
