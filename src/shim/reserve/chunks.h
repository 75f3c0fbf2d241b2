/* Device memory that is held only to keep it from others, in pieces that can be given back.
 *
 * The pieces come from cuMemCreate, so they need no context and outlive a reset. */
#pragma once

#include "shim/driver/driver.h"
#include "shim/state/device.h"

enum {
    CHUNKS_MOST = 1024
};

/* All pieces but the last are `chunk_bytes` long. */
struct chunks {
    struct device *device; /* whose ballast_bytes is their total */
    uint64_t chunk_bytes;
    unsigned count;
    cu_address handles[CHUNKS_MOST];
};

void chunks_init(struct chunks *chunks, struct device *device, uint64_t most_bytes);

/* Holds `bytes`, a number of whole pages. If the driver fails, holds less and returns its error. */
cu_result chunks_resize(struct chunks *chunks, uint64_t bytes);
