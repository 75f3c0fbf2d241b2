/* The memory that contexts and modules take, which no allocation asks for and none can refuse. */
#pragma once

#include "shim/device.h"

/* What the card looked like before a call that may make a context or load code. */
struct overhead_probe {
    struct device *device; /* NULL if nothing is to be measured */
    void *context;         /* once it is made, if it may not be current */
    bool has_free;
    uint64_t free_bytes;
    uint64_t footprint_bytes;
};

struct overhead_probe overhead_before_context(struct device *device, bool is_primary);
void overhead_context_made(const struct overhead_probe *before, struct device *device,
                           uint32_t owner);

/* For a primary context that is current, whether or not we saw it made. */
void overhead_context_seen(struct device *device);

void overhead_context_ended(struct device *device, uint32_t owner);

struct overhead_probe overhead_before_load(void);
void overhead_after_load(const struct overhead_probe *before);

/* After such a call has failed: whether memory held for BSGUARD_RESERVE made way for a retry. */
bool overhead_made_room(struct device *device, int result, unsigned attempt);

#define OVERHEAD_CALL(device, call)                                               \
    ({                                                                            \
        int outcome;                                                              \
        for (unsigned attempt = 0;                                                \
             (outcome = (call)) && overhead_made_room(device, outcome, attempt);) \
            attempt++;                                                            \
        outcome;                                                                  \
    })

enum overhead_urgency {
    OVERHEAD_IF_DUE, /* a few times a second at most */
    OVERHEAD_NOW,
};

/* Kernels load lazily, at a launch that has no hook. Where NVML can tell, this catches up. */
void overhead_refresh(struct device *device, enum overhead_urgency urgency);
