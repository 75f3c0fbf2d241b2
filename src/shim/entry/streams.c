/* Stream-ordered allocation and freeing, and the synchronisations at which pools shrink. */
#include "shim/entry/exports.h"
#include "shim/entry/launches.h"
#include "shim/memory/late_frees.h"
#include "shim/memory/pools.h"

cu_result hook_cuMemAllocAsync(cu_address *address, size_t bytes, cu_handle stream)
{
    return pools_allocate(address, bytes, NULL, stream, false);
}

cu_result hook_cuMemAllocAsync_ptsz(cu_address *address, size_t bytes, cu_handle stream)
{
    return pools_allocate(address, bytes, NULL, stream, true);
}

cu_result hook_cuMemAllocFromPoolAsync(cu_address *address, size_t bytes, cu_handle pool,
                                       cu_handle stream)
{
    return pools_allocate(address, bytes, &pool, stream, false);
}

cu_result hook_cuMemAllocFromPoolAsync_ptsz(cu_address *address, size_t bytes, cu_handle pool,
                                            cu_handle stream)
{
    return pools_allocate(address, bytes, &pool, stream, true);
}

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

cu_result hook_cuStreamSynchronize(cu_handle stream)
{
    return after_waiting(NEXT(cuStreamSynchronize)(stream));
}

cu_result hook_cuStreamSynchronize_ptsz(cu_handle stream)
{
    return after_waiting(NEXT(cuStreamSynchronize_ptsz)(stream));
}

cu_result hook_cuEventSynchronize(cu_handle event)
{
    return after_waiting(NEXT(cuEventSynchronize)(event));
}

cu_result hook_cuCtxSynchronize(void)
{
    return after_waiting(NEXT(cuCtxSynchronize)());
}

cu_result hook_cuCtxSynchronize_v2(cu_handle context)
{
    return after_waiting(NEXT(cuCtxSynchronize_v2)(context));
}
