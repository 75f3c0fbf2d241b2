/* Memory pools and stream-ordered allocation. */
#include "sim/api/entry.h"
#include "sim/model/capture.h"
#include "sim/model/region.h"

static CUresult locate(const CUmemLocation *location, CUmemAllocationType type, CUdevice *device)
{
    REQUIRE(type != CU_MEM_ALLOCATION_TYPE_INVALID);
    if (type != CU_MEM_ALLOCATION_TYPE_PINNED)
        return entry_not_modelled("cuMemPoolCreate(managed memory)");
    REQUIRE(!device_at(location, device));
    return CUDA_SUCCESS;
}

static CUresult choose(CUdevice device, CUmemoryPool pool)
{
    REQUIRE(pool_find(pool) && pool->device == device);
    pool_choice_for(device)->chosen = pool;
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    TRY(device_check(dev));
    return PUT(pool_out, pool_choice_for(dev)->standard);
}

CUresult sim_cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    TRY(device_check(dev));
    return PUT(pool, pool_choice_for(dev)->chosen);
}

CUresult sim_cuDeviceSetMemPool(CUdevice dev, CUmemoryPool pool)
{
    TRY(device_check(dev));
    return choose(dev, pool);
}

CUresult sim_cuMemGetDefaultMemPool(CUmemoryPool *pool_out, CUmemLocation *location,
                                    CUmemAllocationType type)
{
    CUdevice device = DEVICE_HOST;
    TRY(locate(location, type, &device));
    return PUT(pool_out, pool_choice_for(device)->standard);
}

CUresult sim_cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    CUdevice device = DEVICE_HOST;
    TRY(locate(location, type, &device));
    return PUT(pool, pool_choice_for(device)->chosen);
}

CUresult sim_cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    CUdevice device = DEVICE_HOST;
    TRY(locate(location, type, &device));
    return choose(device, pool);
}

CUresult sim_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    CUdevice device = DEVICE_HOST;
    REQUIRE(pool && poolProps);
    TRY(locate(&poolProps->location, poolProps->allocType, &device));
    *pool = pool_new(device);
#if CUDA_VERSION >= 12020
    (*pool)->most_bytes = smaller(poolProps->maxSize, MOST_BYTES);
#endif
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolDestroy(CUmemoryPool pool)
{
    REQUIRE(pool_find(pool) && !pool->is_default);
    struct pool_choice *choice = pool_choice_for(pool->device);
    if (choice->chosen == pool)
        choice->chosen = choice->standard;
    pool->destroyed = true;
    pool_trim(pool, 0);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolTrimTo(CUmemoryPool pool, size_t minBytesToKeep)
{
    REQUIRE(pool_find(pool));
    pool_trim(pool, minBytesToKeep);
    return CUDA_SUCCESS;
}

static bool is_reuse_policy(CUmemPool_attribute attribute)
{
    return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
           attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

CUresult sim_cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    REQUIRE(pool_find(pool));
    cuuint64_t *bytes = value;
    switch (attr) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return PUT(bytes, pool->threshold_bytes);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return PUT(bytes, pool->reserved.bytes);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return PUT(bytes, pool->reserved.high_bytes);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return PUT(bytes, pool->used.bytes);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return PUT(bytes, pool->used.high_bytes);
    default:
        REQUIRE(is_reuse_policy(attr));
        return PUT((int *)value, pool->reuse[attr]);
    }
}

CUresult sim_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    REQUIRE(pool_find(pool) && value);
    switch (attr) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        pool->threshold_bytes = *(cuuint64_t *)value;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return gauge_reset(&pool->reserved, value);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return gauge_reset(&pool->used, value);
    default:
        REQUIRE(is_reuse_policy(attr));
        pool->reuse[attr] = *(int *)value != 0;
        return CUDA_SUCCESS;
    }
}

CUresult sim_cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    REQUIRE(pool_find(pool) && map);
    for (size_t i = 0; i < count; i++) {
        CUdevice device;
        TRY(device_at(&map[i].location, &device));
        if (device != DEVICE_HOST)
            pool->access[device] = map[i].flags;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool memPool,
                                CUmemLocation *location)
{
    CUdevice device;
    REQUIRE(pool_find(memPool));
    TRY(device_at(location, &device));
    if (device != DEVICE_HOST)
        return PUT(flags, memPool->access[device]);
    return PUT(flags, memPool->device == DEVICE_HOST ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                     : CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

CUresult sim_cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                     CUstream hStream)
{
    REQUIRE(dptr && pool_find(pool));
    TRY(capture_find_for_work(hStream, &hStream));
    if (!bytesize)
        return PUT(dptr, 0);
    if (hStream->capture)
        return graph_add_allocation(capture_add_work(hStream), pool->device, bytesize, dptr, NULL);
    return pool_allocate(pool, hStream->object.id, bytesize, dptr);
}

CUresult sim_cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    CUstream stream;
    TRY(stream_find(hStream, &stream));
    return sim_cuMemAllocFromPoolAsync(dptr, bytesize,
                                       pool_choice_for(stream->context->device)->chosen, stream);
}

CUresult sim_cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    TRY(capture_find_for_work(hStream, &hStream));
    if (!dptr)
        return CUDA_SUCCESS;
    if (hStream->capture)
        return graph_add_free(capture_add_work(hStream), dptr, NULL);
    struct region *region = region_starting(dptr);
    REQUIRE(region && region->kind <= REGION_GRAPH);
    if (region->kind == REGION_MANAGED)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (region->kind == REGION_POOL)
        pool_withhold(region->source, stream_progress(hStream),
                      round_up(region->bytes, HEAP_SPACING_BYTES));
    object_destroy(region);
    return CUDA_SUCCESS;
}
