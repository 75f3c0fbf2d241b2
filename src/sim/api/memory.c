/* Linear, pitched, managed and pinned host memory, and what is known of an address. */
#include "sim/api/entry.h"
#include "sim/model/context.h"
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
        device_wait(region->context->device);
        region = region_starting(dptr);
    }
    REQUIRE(region && region->kind <= REGION_GRAPH);
    object_destroy(region);
    return CUDA_SUCCESS;
}

/* The 32-bit interface of CUDA 2. Its pointers cannot hold an address from a context with unified
 * addressing, which all contexts here have. */
CUresult sim_cuMemAlloc(CUdeviceptr_v1 *dptr, unsigned bytesize)
{
    REQUIRE(dptr && bytesize);
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult sim_cuMemAllocPitch(CUdeviceptr_v1 *dptr, unsigned *pPitch, unsigned WidthInBytes,
                             unsigned Height, unsigned ElementSizeBytes)
{
    REQUIRE(pPitch && Height && ElementSizeBytes);
    return sim_cuMemAlloc(dptr, WidthInBytes);
}

CUresult sim_cuMemFree(CUdeviceptr_v1 dptr)
{
    return dptr ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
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
SAME_AS(cuMemHostRegister, cuMemHostRegister_v2);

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

CUresult sim_cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    struct region *region = region_holding(dptr);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (pbase)
        *pbase = region->by_address.key;
    if (psize)
        *psize = region->bytes;
    return CUDA_SUCCESS;
}

#define P(name) CU_POINTER_ATTRIBUTE_##name

/* `region` is NULL for memory that CUDA does not know, whose attributes are all empty. */
static CUresult get_attribute(void *data, CUpointer_attribute attribute,
                              const struct region *region, uint64_t address)
{
    static const struct region unknown = {.device = CU_DEVICE_INVALID};
    const struct region *r = region ? region : &unknown;
    bool on_host = r->device == DEVICE_HOST;
    switch (attribute) {
    case P(CONTEXT):
        return PUT((CUcontext *)data, r->context);
    case P(MEMORY_TYPE):
        return PUT((unsigned *)data, !region   ? 0
                                     : on_host ? CU_MEMORYTYPE_HOST
                                               : CU_MEMORYTYPE_DEVICE);
    case P(DEVICE_POINTER):
        return PUT((CUdeviceptr *)data, region ? address : 0);
    case P(HOST_POINTER):
        return PUT((void **)data, r->host_access ? (void *)address : NULL);
    case P(DEVICE_ORDINAL):
        return PUT((int *)data, !on_host ? r->device : r->context ? r->context->device : 0);
    case P(BUFFER_ID):
        return PUT((unsigned long long *)data, r->object.id);
    case P(IS_MANAGED):
        return PUT((unsigned *)data, r->kind == REGION_MANAGED);
    case P(MAPPED):
        return PUT((unsigned *)data, region != NULL);
    case P(IS_LEGACY_CUDA_IPC_CAPABLE):
        return PUT((unsigned *)data, region && r->kind == REGION_LINEAR);
    case P(SYNC_MEMOPS):
    case P(IS_GPU_DIRECT_RDMA_CAPABLE):
        return PUT((unsigned *)data, 0);
    case P(RANGE_START_ADDR):
        return PUT((CUdeviceptr *)data, r->by_address.key);
    case P(RANGE_SIZE):
        return PUT((size_t *)data, r->bytes);
    case P(MEMPOOL_HANDLE):
        return PUT((void **)data, r->kind == REGION_POOL ? r->source : NULL);
    default:
        return entry_not_modelled("cuPointerGetAttribute(this attribute)");
    }
}

CUresult sim_cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    struct region *region = region_holding(ptr);
    REQUIRE(region && (attribute != P(HOST_POINTER) || region->host_access));
    return get_attribute(data, attribute, region, ptr);
}

CUresult sim_cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                    void **data, CUdeviceptr ptr)
{
    REQUIRE(attributes && data);
    for (unsigned i = 0; i < numAttributes; i++)
        TRY(get_attribute(data[i], attributes[i], region_holding(ptr), ptr));
    return CUDA_SUCCESS;
}
