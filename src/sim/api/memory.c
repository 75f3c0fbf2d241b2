/* Memory that belongs to a context: linear, pitched, managed, and pinned host memory. */
#include "sim/api/entry.h"
#include "sim/model/region.h"

static struct heap pinned_heap = {.device = DEVICE_HOST, .host_access = true};

static struct region in_context(enum region_kind kind, uint64_t bytes, unsigned flags)
{
    CUcontext context = context_current();
    bool on_host = kind == REGION_PINNED || kind == REGION_REGISTERED;
    return (struct region){.kind = kind,
                           .bytes = bytes,
                           .flags = flags,
                           .context = context,
                           .device = on_host ? DEVICE_HOST : context->device,
                           .host_access = on_host};
}

CUresult sim_cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    return region_allocate(&context_current()->heap, in_context(REGION_LINEAR, bytesize, 0), dptr);
}

CUresult sim_cuMemAllocPitch_v2(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes,
                                size_t Height, unsigned ElementSizeBytes)
{
    REQUIRE(pPitch && (ElementSizeBytes == 4 || ElementSizeBytes == 8 || ElementSizeBytes == 16));
    uint64_t pitch_bytes = round_up(capped_product(WidthInBytes, 1), HEAP_SPACING_BYTES);
    TRY(sim_cuMemAlloc_v2(dptr, capped_product(pitch_bytes, Height)));
    return PUT(pPitch, pitch_bytes);
}

CUresult sim_cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return region_allocate(&context_current()->managed_heap,
                           in_context(REGION_MANAGED, bytesize, flags), dptr);
}

CUresult sim_cuMemFree_v2(CUdeviceptr dptr)
{
    if (!dptr)
        return CUDA_SUCCESS;
    struct region *region = region_starting(dptr);
    /* Freeing waits for the device, except for stream-ordered memory. */
    if (region && region->context && device_idle_ns(region->context->device)) {
        entry_wait_until(device_idle_ns(region->context->device));
        region = region_starting(dptr);
    }
    REQUIRE(region && region->kind <= REGION_GRAPH);
    object_destroy(region);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    REQUIRE(pp && Flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
    CUdeviceptr start = 0;
    if (bytesize)
        TRY(region_allocate(&pinned_heap, in_context(REGION_PINNED, bytesize, Flags), &start));
    return PUT(pp, (void *)start);
}

CUresult sim_cuMemAllocHost_v2(void **pp, size_t bytesize)
{
    return sim_cuMemHostAlloc(pp, bytesize, 0);
}

static CUresult unpin(void *start, enum region_kind kind, CUresult missing)
{
    struct region *region = region_starting((uintptr_t)start);
    if (!region || region->kind != kind)
        return missing;
    object_destroy(region);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemFreeHost(void *p)
{
    return p ? unpin(p, REGION_PINNED, CUDA_ERROR_INVALID_VALUE) : CUDA_SUCCESS;
}

CUresult sim_cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags)
{
    REQUIRE(p && bytesize && bytesize <= MOST_BYTES);
    if (region_overlaps((uintptr_t)p, bytesize))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    region_add((uintptr_t)p, in_context(REGION_REGISTERED, bytesize, Flags));
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostUnregister(void *p)
{
    return unpin(p, REGION_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult sim_cuMemHostGetFlags(unsigned *pFlags, void *p)
{
    struct region *region = region_holding((uintptr_t)p);
    REQUIRE(region && region->device == DEVICE_HOST);
    return PUT(pFlags, region->flags | CU_MEMHOSTALLOC_DEVICEMAP);
}

CUresult sim_cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    struct region *region = region_holding((uintptr_t)p);
    REQUIRE(region && region->host_access && !Flags);
    return PUT(pdptr, (uintptr_t)p);
}
