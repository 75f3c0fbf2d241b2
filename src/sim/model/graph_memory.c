#include "sim/model/graph_memory.h"

#include "sim/model/region.h"

#include <stdlib.h>

static struct tree_node *allocations;

/* Graphs share their device's memory, and keep it until it is trimmed. */
static struct {
    struct gauge reserved, used;
} devices[SIM_MAX_CARDS];

CUresult graph_memory_new(CUdevice device, uint64_t bytes, struct graph_allocation **allocation)
{
    struct extent *addresses;
    REQUIRE(bytes && device != DEVICE_HOST);
    TRY(heap_take(&heap_of_addresses, bytes, &addresses));
    *allocation = object_calloc(1, sizeof **allocation);
    **allocation = (struct graph_allocation){
        .addresses = addresses, .device = device, .bytes = bytes, .references = 1};
    tree_insert(&allocations, &(*allocation)->by_address, addresses->start);
    return CUDA_SUCCESS;
}

struct graph_allocation *graph_memory_find(CUdeviceptr start)
{
    return (struct graph_allocation *)tree_find(allocations, start);
}

void graph_memory_unref(struct graph_allocation *allocation)
{
    if (!allocation || --allocation->references)
        return;
    tree_remove(&allocations, &allocation->by_address);
    heap_give(allocation->addresses);
    free(allocation);
}

CUresult graph_memory_reserve(CUdevice device, uint64_t bytes)
{
    struct gauge *reserved = &devices[device].reserved;
    uint64_t needed_bytes = round_up(devices[device].used.bytes + bytes, POOL_STEP_BYTES);
    if (needed_bytes > reserved->bytes) {
        TRY(device_take(device, VRAM_HELD, needed_bytes - reserved->bytes));
        gauge_set(reserved, needed_bytes);
    }
    return CUDA_SUCCESS;
}

bool graph_memory_is_live(const struct graph_allocation *allocation)
{
    return region_starting(allocation->addresses->start);
}

static void release_region(struct region *region)
{
    devices[region->device].used.bytes -= graph_memory_footprint(region->source);
    graph_memory_unref(region->source);
}

void graph_memory_set_live(struct graph_allocation *allocation, bool live)
{
    struct region *region = region_starting(allocation->addresses->start);
    if (region && !live)
        object_destroy(region);
    if (region || !live)
        return;
    struct gauge *used = &devices[allocation->device].used;
    gauge_set(used, used->bytes + graph_memory_footprint(allocation));
    allocation->references++;
    region_add(allocation->addresses->start, (struct region){.kind = REGION_GRAPH,
                                                             .bytes = allocation->bytes,
                                                             .device = allocation->device,
                                                             .source = allocation,
                                                             .release = release_region});
}

struct gauge *graph_memory_gauge(CUdevice device, CUgraphMem_attribute attribute)
{
    return attribute <= CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ? &devices[device].used
                                                        : &devices[device].reserved;
}

void graph_memory_trim(CUdevice device)
{
    uint64_t keep_bytes = round_up(devices[device].used.bytes, POOL_STEP_BYTES);
    device_give(device, VRAM_HELD, devices[device].reserved.bytes - keep_bytes);
    devices[device].reserved.bytes = keep_bytes;
}
