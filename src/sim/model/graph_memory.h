/* Memory that graphs own: an address when a node is made, and backing when the graph first runs. */
#pragma once

#include "sim/model/pool.h"

/* Kept by the nodes and executable graphs that name it, and while it is live. */
struct graph_allocation {
    struct tree_node by_address;
    struct extent *addresses;
    CUdevice device;
    uint64_t bytes;
    unsigned references;
    uint64_t made_in, freed_in; /* ids of graphs; the second is 0 until one frees it */
};

/* Comes with one reference. */
CUresult graph_memory_new(CUdevice device, uint64_t bytes, struct graph_allocation **allocation);
struct graph_allocation *graph_memory_find(CUdeviceptr start);
void graph_memory_unref(struct graph_allocation *allocation);

/* Grows the device's graph memory so that `bytes` more can be live. */
CUresult graph_memory_reserve(CUdevice device, uint64_t bytes);
void graph_memory_trim(CUdevice device);
struct gauge *graph_memory_gauge(CUdevice device, CUgraphMem_attribute attribute);

bool graph_memory_is_live(const struct graph_allocation *allocation);
void graph_memory_set_live(struct graph_allocation *allocation, bool live);

static inline uint64_t graph_memory_footprint(const struct graph_allocation *allocation)
{
    return round_up(allocation->bytes, HEAP_SPACING_BYTES);
}
