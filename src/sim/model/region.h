/* Every range of addresses that the driver has handed out or pinned, found by any address in it. */
#pragma once

#include "sim/base/object.h"
#include "sim/model/heap.h"

enum region_kind {
    REGION_LINEAR,
    REGION_MANAGED,
    REGION_POOL,
    REGION_GRAPH,
    REGION_MAPPING,
    REGION_IPC,
    REGION_PINNED,
    REGION_REGISTERED,
};

struct region {
    struct object object;
    struct tree_node by_address; /* its key is the start */
    uint64_t bytes;
    enum region_kind kind;
    CUdevice device;   /* DEVICE_HOST for host memory */
    CUcontext context; /* NULL if it outlives contexts */
    bool host_access;
    unsigned flags;        /* as its kind has it: host flags, access bits, or an open count */
    struct extent *extent; /* given back with the region; may be NULL */
    void *source;          /* the pool, graph allocation or physical memory behind it */
    void (*release)(struct region *region); /* optional: lets go of `source` */
};

/* Lists a copy of `fields` at `start`. object_destroy frees it, as does the end of its context. */
struct region *region_add(uint64_t start, struct region fields);

/* The same, at addresses taken from `heap`. */
CUresult region_allocate(struct heap *heap, struct region fields, CUdeviceptr *start);

struct region *region_holding(uint64_t address);
struct region *region_starting(uint64_t address);
bool region_overlaps(uint64_t start, uint64_t bytes);

/* The region at `start`, if it and any mappings that directly follow it cover the range. */
struct region *region_covering(uint64_t start, uint64_t bytes);

static inline uint64_t region_end(const struct region *region)
{
    return region->by_address.key + region->bytes;
}
