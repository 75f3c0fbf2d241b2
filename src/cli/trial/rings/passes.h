/* Reads one process's PyTorch ring: its passes and optimizer steps, and its tensors in each. */
#pragma once

#include "cli/trial/observation.h"
#include "cli/trial/rings/series.h"
#include "common/torch_ring.h"

struct device_passes;

/* Zero it. */
struct passes {
    struct torch_seen seen;
    bool sees_updates;
    uint64_t tensors;
    uint64_t first_oom_bytes, last_oom_bytes, last_oom_launch;

    uint64_t plain_passes; /* if not zero, later ones are in epochs that are far too short */

    uint64_t taken;
    struct device_passes *devices[TORCH_DEVICES];
    struct device_passes *fullest; /* or NULL */
    uint64_t reserved_peak_bytes;  /* there */
};

void passes_take(struct passes *passes, const struct torch_ring *ring);

bool passes_are_growing(struct passes *passes);

/* Fills in the floor, the rise and the unevenness. With no backward pass, `steps` are the unit. */
void passes_describe(const struct passes *passes, uint64_t steps, struct observation *seen);

void passes_free(struct passes *passes);
