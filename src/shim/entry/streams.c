/* The stream-ordered allocator: its pools, its calls, and the waits after which pools shrink. */
#include "shim/account/context.h"
#include "shim/entry/exports.h"
#include "shim/entry/launches.h"
#include "shim/memory/late_frees.h"
#include "shim/memory/pools.h"

/* Managed pools may name no device; they are charged to the current one, as managed memory is. */
static cu_result register_pool(cu_result result, const cu_handle *handle,
                               const struct cu_location *location, int type, bool is_created)
{
    if (result != CU_OK)
        return result;
    bool managed = type == CU_ALLOCATION_MANAGED;
    struct device *device = device_at(location);
    if (!device && managed)
        device = context_device();
    if (device && managed)
        atomic_fetch_add(&device->uncharged_count, 1);
    if (device && !(managed && process_settings.ignore_managed))
        pools_add(*handle, device, is_created);
    return CU_OK;
}

cu_result hook_cuMemPoolCreate(cu_handle *pool, const struct cu_pool_properties *properties)
{
    cu_result result = NEXT(cuMemPoolCreate)(pool, properties);
    return result ? result
                  : register_pool(result, pool, &properties->location, properties->type, true);
}

cu_result hook_cuMemGetDefaultMemPool(cu_handle *pool, struct cu_location *location, int type)
{
    return register_pool(NEXT(cuMemGetDefaultMemPool)(pool, location, type), pool, location, type,
                         false);
}

cu_result hook_cuMemGetMemPool(cu_handle *pool, struct cu_location *location, int type)
{
    return register_pool(NEXT(cuMemGetMemPool)(pool, location, type), pool, location, type, false);
}

cu_result hook_cuMemPoolTrimTo(cu_handle pool, size_t keep_bytes)
{
    cu_result result = NEXT(cuMemPoolTrimTo)(pool, keep_bytes);
    pools_collect(false);
    return result;
}

cu_result hook_cuMemPoolDestroy(cu_handle handle)
{
    struct pool *pool = pools_retire(handle);
    cu_result result = NEXT(cuMemPoolDestroy)(handle);
    if (pool)
        pools_finish_destroy(pool, handle, result == CU_OK);
    return result;
}

#define POOL_OF_cuMemAllocAsync NULL
#define POOL_OF_cuMemAllocFromPoolAsync (&pool)
#define POOL_HOOK(symbol, base, version, kind, parameters, arguments)  \
    DEFINE_HOOK(symbol, parameters,                                    \
                pools_allocate(address, bytes, POOL_OF_##base, stream, \
                               STREAM_##kind == STREAM_PER_THREAD))
POOL_HOOKS(POOL_HOOK)

static cu_result free_in_order(cuMemFreeAsync_type *next, cu_address address, cu_handle stream,
                               bool per_thread)
{
    struct entry record;
    bool known = addresses_take(address, &record);
    cu_result result = next(address, stream);
    if (!known)
        return account_unknown_free("cuMemFreeAsync", address, result);
    if (result != CU_OK)
        addresses_put_back(&record);
    else if (record.kind == ADDRESS_POOLED)
        pools_release(&record); /* the pool stays charged until it shrinks */
    else
        late_frees_add(&record, driver_stream(stream, per_thread));
    return result;
}

cu_result hook_cuMemFreeAsync(cu_address address, cu_handle stream)
{
    return free_in_order(NEXT(cuMemFreeAsync), address, stream, false);
}

cu_result hook_cuMemFreeAsync_ptsz(cu_address address, cu_handle stream)
{
    return free_in_order(NEXT(cuMemFreeAsync_ptsz), address, stream, true);
}

static cu_result after_waiting(cu_result result)
{
    if (result == CU_OK) {
        account_collect(COLLECT_SOME);
        launches_read_events();
    }
    return result;
}

#define WAIT_HOOK(symbol, base, version, stream, parameters, arguments) \
    DEFINE_HOOK(symbol, parameters, after_waiting(NEXT(symbol) arguments))
WAIT_HOOKS(WAIT_HOOK)
