/* Making, choosing and ending contexts, and their flags, limits and peer access. */
#include "sim/api/entry.h"
#include "sim/model/capture.h"

CUresult sim_cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    REQUIRE(pctx);
    CUcontext context;
    TRY(context_primary(dev, &context));
    if (!context->active)
        TRY(context_activate(context));
    context->retains++;
    return PUT(pctx, context);
}

CUresult sim_cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    CUcontext context;
    TRY(context_primary(dev, &context));
    if (!context->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!--context->retains)
        context_deactivate(context);
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);

CUresult sim_cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    CUcontext context;
    TRY(context_primary(dev, &context));
    context_deactivate(context);
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);

CUresult sim_cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned flags)
{
    CUcontext context;
    TRY(context_primary(dev, &context));
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    context->flags = flags;
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2);

CUresult sim_cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    CUcontext context;
    TRY(context_primary(dev, &context));
    TRY(PUT(flags, context->flags));
    return PUT(active, context->active);
}

CUresult sim_cuCtxPushCurrent_v2(CUcontext ctx)
{
    REQUIRE(ctx);
    if (!context_find(ctx))
        return CUDA_ERROR_INVALID_CONTEXT;
    return context_push(ctx) ? CUDA_SUCCESS : entry_not_modelled("cuCtxPushCurrent(over 64 deep)");
}
SAME_AS(cuCtxPushCurrent, cuCtxPushCurrent_v2);

CUresult sim_cuCtxPopCurrent_v2(CUcontext *pctx)
{
    CUcontext popped = context_pop();
    if (!popped)
        return CUDA_ERROR_INVALID_CONTEXT;
    return pctx ? PUT(pctx, popped) : CUDA_SUCCESS;
}
SAME_AS(cuCtxPopCurrent, cuCtxPopCurrent_v2);

CUresult sim_cuCtxSetCurrent(CUcontext ctx)
{
    if (ctx && !context_find(ctx))
        return CUDA_ERROR_INVALID_CONTEXT;
    context_pop();
    if (ctx)
        context_push(ctx);
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCurrent(CUcontext *pctx)
{
    return PUT(pctx, context_top());
}

CUresult sim_cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    TRY(device_check(dev));
    REQUIRE(pctx && !(flags & ~CU_CTX_FLAGS_MASK));
    CUcontext context = context_new(dev);
    context->flags = flags;
    CUresult result = context_activate(context);
    if (!result)
        result = sim_cuCtxPushCurrent_v2(context);
    if (!result)
        return PUT(pctx, context);
    context_deactivate(context);
    object_destroy(context);
    return result;
}
SAME_AS(cuCtxCreate, cuCtxCreate_v2);

/* Execution affinity needs MPS, which is not there. */
CUresult sim_cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                            unsigned flags, CUdevice dev)
{
    if (paramsArray && numParams)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return sim_cuCtxCreate_v2(pctx, flags, dev);
}

#if CUDA_VERSION >= 12050
CUresult sim_cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                            CUdevice dev)
{
    CUctxCreateParams params = ctxCreateParams ? *ctxCreateParams : (CUctxCreateParams){0};
    if (params.cigParams)
        return entry_not_modelled("cuCtxCreate(graphics sharing)");
    return sim_cuCtxCreate_v3(pctx, params.execAffinityParams, params.numExecAffinityParams, flags,
                              dev);
}
#endif

CUresult sim_cuCtxDestroy_v2(CUcontext ctx)
{
    REQUIRE(ctx);
    if (context_find(ctx) != ctx || ctx->is_primary || !ctx->active)
        return CUDA_ERROR_INVALID_CONTEXT;
    context_deactivate(ctx);
    if (context_current() == ctx)
        context_pop();
    return CUDA_SUCCESS;
}
SAME_AS(cuCtxDestroy, cuCtxDestroy_v2);

static CUcontext given_or_current(CUcontext handle)
{
    return handle ? context_find(handle) : context_current();
}

CUresult sim_cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    ctx = given_or_current(ctx);
    TRY(context_check(ctx));
    return PUT(device, ctx->device);
}

CUresult sim_cuCtxGetDevice(CUdevice *device)
{
    return sim_cuCtxGetDevice_v2(device, NULL);
}

CUresult sim_cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    ctx = given_or_current(ctx);
    TRY(context_check(ctx));
    return PUT(ctxId, ctx->object.id);
}

CUresult sim_cuCtxGetApiVersion(CUcontext ctx, unsigned *version)
{
    TRY(context_check(given_or_current(ctx)));
    return PUT(version, 3020);
}

CUresult sim_cuCtxSynchronize_v2(CUcontext ctx)
{
    ctx = given_or_current(ctx);
    TRY(context_check(ctx));
    TRY(capture_check_context(ctx));
    struct progress progress = context_progress(ctx, 0);
    device_wait(ctx->device);
    pool_synchronize(progress);
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSynchronize(void)
{
    return sim_cuCtxSynchronize_v2(NULL);
}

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

CUresult sim_cuCtxSetLimit(CUlimit limit, size_t value)
{
    REQUIRE(limit < CU_LIMIT_MAX);
    if (limit == CU_LIMIT_STACK_SIZE)
        TRY(context_resize_stacks(context_current(), value));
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
