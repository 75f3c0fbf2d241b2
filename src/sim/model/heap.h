/* Device addresses: small allocations share 2 MiB blocks, and large ones get whole pages.
 *
 * Addresses are reserved from the kernel so that no host pointer can equal one, and are never
 * touched unless the host may use them. */
#pragma once

#include "sim/base/tree.h"
#include "sim/model/device.h"

enum {
    HEAP_SPACING_BYTES = 512
};

struct heap {
    struct tree_node *gaps; /* by size */
    CUdevice device;        /* where its pages are charged; DEVICE_HOST charges nothing */
    enum vram_use use;
    bool host_access;
};

struct extent {
    struct tree_node by_size;      /* while it is a gap */
    struct extent *before, *after; /* in the same block */
    struct heap *heap;
    uint64_t start, bytes;
    bool is_gap;
};

CUresult heap_take(struct heap *heap, uint64_t bytes, struct extent **extent);

/* A block goes back to the device as soon as it is empty. */
void heap_give(struct extent *extent);

/* Addresses with nothing behind them. */
extern struct heap heap_of_addresses;

/* Opens whole pages to the host, or closes them and drops their contents. False on failure. */
bool heap_set_host_access(uint64_t start, uint64_t bytes, bool allowed);
