/* The current context's flags, limits and peer access. */
#include "sim/model/context.h"
#include "sim/api/device.h"

#define MOST_STACK_BYTES ((uint64_t)512 * 1024)

CUresult sim_cuCtxGetFlags(unsigned *flags)
{
    return PUT(flags, context_current()->flags);
}

CUresult sim_cuCtxSetFlags(unsigned flags)
{
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    context_current()->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCacheConfig(CUfunc_cache *pconfig)
{
    return PUT(pconfig, CU_FUNC_CACHE_PREFER_NONE);
}

CUresult sim_cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    REQUIRE(limit < CU_LIMIT_MAX);
    return PUT(pvalue, context_current()->limits[limit]);
}

/* Every thread that can be resident gets a stack; the default one is part of BSSIM_CONTEXT. */
static CUresult resize_stacks(CUcontext context, uint64_t stack_bytes)
{
    REQUIRE(stack_bytes <= MOST_STACK_BYTES);
    uint64_t threads = (uint64_t)settings_get()->sm_count * properties_architecture()->sm_threads;
    uint64_t extra_bytes = larger(stack_bytes, CONTEXT_STACK_BYTES) - CONTEXT_STACK_BYTES;
    uint64_t bytes = settings_get()->context_bytes + round_up(extra_bytes * threads, PAGE_BYTES);
    if (bytes > context->overhead_bytes)
        TRY(device_take(context->device, VRAM_OVERHEAD, bytes - context->overhead_bytes));
    else
        device_give(context->device, VRAM_OVERHEAD, context->overhead_bytes - bytes);
    context->overhead_bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetLimit(CUlimit limit, size_t value)
{
    REQUIRE(limit < CU_LIMIT_MAX);
    if (limit == CU_LIMIT_STACK_SIZE)
        TRY(resize_stacks(context_current(), value));
    context_current()->limits[limit] = value;
    return CUDA_SUCCESS;
}

static CUresult set_peer_access(CUcontext handle, bool enabled)
{
    CUcontext context = context_current(), peer = context_find(handle);
    TRY(context_check(peer));
    if (peer->device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    unsigned bit = 1U << peer->device;
    if (!!(context->peers & bit) == enabled)
        return enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                       : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context->peers ^= bit;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    REQUIRE(!Flags);
    return set_peer_access(peerContext, true);
}

CUresult sim_cuCtxDisablePeerAccess(CUcontext peerContext)
{
    return set_peer_access(peerContext, false);
}
