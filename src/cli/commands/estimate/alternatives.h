/* Setups that would hold a model, for when the one that was asked about does not. */
#pragma once

#include "cli/commands/estimate/setup.h"

#define ALTERNATIVES_MOST_GPUS 1024

struct alternative {
    struct setup setup;
    uint64_t activations_bytes;
};

struct alternatives {
    struct alternative *items; /* the caller frees it */
    size_t count, capacity;
};

/* Each has room for one sample, or, if `sample_bytes` is zero, for a tenth of its limit. */
struct alternatives alternatives_to(const struct setup *setup, uint64_t sample_bytes);
