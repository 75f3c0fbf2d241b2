/* The memory that contexts and modules take, which no allocation asks for and none can refuse. */
#pragma once

#include "shim/account/meter.h"

/* Before a call that may make a context, and after it if it did. Then comes meter_after_context. */
void overhead_before_context(struct meter_start *start, struct device *device, bool is_primary);
void overhead_context_made(const struct meter_start *start, struct device *device, uint32_t owner);

/* For a primary context that is current, whether or not we saw it made. */
void overhead_context_seen(struct device *device);

void overhead_context_ended(struct device *device, uint32_t owner);

/* Around a call that may import another process's memory, and once such memory is let go. */
void overhead_before_import(void);
void overhead_after_import(bool is_new);
void overhead_import_ended(void);

/* Around a call that may load code. With no device, nothing is measured. */
struct meter_load overhead_before_load(struct device *device);
void overhead_after_load(const struct meter_load *before);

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

/* Kernels load lazily, at a launch that has no hook. Where NVML can tell, this catches up,
 * a few times a second at most. */
void overhead_refresh(struct device *device);
