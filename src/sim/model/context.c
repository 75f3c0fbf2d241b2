#include "sim/model/context.h"

#include "sim/api/entry.h"
#include "sim/model/capture.h"
#include "sim/model/pool.h"

#include <string.h>

enum {
    STACK_DEPTH = 64
};

static const struct object_type context_type = {.bytes = sizeof(struct CUctx_st)};
static CUcontext primaries[SIM_MAX_CARDS];
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local unsigned depth;

static CUcontext resolve(CUcontext context)
{
    return context && context->primary && context->active ? context->primary : context;
}

CUcontext context_current(void)
{
    return depth ? resolve(stack[depth - 1]) : NULL;
}

CUcontext context_find(CUcontext handle)
{
    return resolve(object_find(&context_type, handle));
}

CUresult context_check(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUcontext new_context(CUdevice device)
{
    CUcontext context = object_new(&context_type, NULL);
    context->device = device;
    context->heap = (struct heap){.device = device, .use = VRAM_HELD};
    context->managed_heap =
        (struct heap){.device = device, .use = VRAM_MANAGED, .host_access = true};
    return context;
}

CUcontext context_new_alias(CUcontext primary)
{
    CUcontext alias = new_context(primary->device);
    alias->primary = primary;
    alias->active = true;
    return alias;
}

static CUresult activate(CUcontext context)
{
    static const size_t default_limits[CU_LIMIT_MAX] = {
        [CU_LIMIT_STACK_SIZE] = CONTEXT_STACK_BYTES,
        [CU_LIMIT_PRINTF_FIFO_SIZE] = SIM_MIB,
        [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * SIM_MIB,
        [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
        [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
        [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
    };
    TRY(device_take(context->device, VRAM_OVERHEAD, settings_get()->context_bytes));
    context->overhead_bytes = settings_get()->context_bytes;
    memcpy(context->limits, default_limits, sizeof default_limits);
    context->active = true;
    device_count_context(context->device, 1);
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context)
{
    if (!context->active)
        return;
    context->active = false;
    object_destroy_children(context);
    pool_observe((struct progress){context, 0, UINT64_MAX});
    device_give(context->device, VRAM_OVERHEAD, context->overhead_bytes);
    device_count_context(context->device, -1);
    context->legacy_stream = NULL;
    context->peers = 0;
}

static CUresult find_primary(CUdevice device, CUcontext *context)
{
    TRY(device_check(device));
    if (!primaries[device]) {
        primaries[device] = new_context(device);
        primaries[device]->is_primary = true;
    }
    *context = primaries[device];
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    REQUIRE(pctx);
    CUcontext context;
    TRY(find_primary(dev, &context));
    if (!context->active)
        TRY(activate(context));
    context->retains++;
    return PUT(pctx, context);
}

CUresult sim_cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    CUcontext context;
    TRY(find_primary(dev, &context));
    if (!context->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!--context->retains)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    CUcontext context;
    TRY(find_primary(dev, &context));
    deactivate(context);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned flags)
{
    CUcontext context;
    TRY(find_primary(dev, &context));
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    CUcontext context;
    TRY(find_primary(dev, &context));
    TRY(PUT(flags, context->flags));
    return PUT(active, context->active);
}

CUresult sim_cuCtxPushCurrent_v2(CUcontext ctx)
{
    REQUIRE(ctx);
    if (!context_find(ctx))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (depth == STACK_DEPTH)
        return entry_not_modelled("cuCtxPushCurrent(over 64 deep)");
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxPopCurrent_v2(CUcontext *pctx)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    return pctx ? PUT(pctx, stack[depth]) : CUDA_SUCCESS;
}

CUresult sim_cuCtxSetCurrent(CUcontext ctx)
{
    if (ctx && !context_find(ctx))
        return CUDA_ERROR_INVALID_CONTEXT;
    depth -= depth > 0;
    if (ctx)
        stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCurrent(CUcontext *pctx)
{
    return PUT(pctx, depth ? stack[depth - 1] : NULL);
}

CUresult sim_cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    TRY(device_check(dev));
    REQUIRE(pctx && !(flags & ~CU_CTX_FLAGS_MASK));
    CUcontext context = new_context(dev);
    context->flags = flags;
    CUresult result = activate(context);
    if (!result)
        result = sim_cuCtxPushCurrent_v2(context);
    if (!result)
        return PUT(pctx, context);
    deactivate(context);
    object_destroy(context);
    return result;
}

CUresult sim_cuCtxDestroy_v2(CUcontext ctx)
{
    REQUIRE(ctx);
    if (context_find(ctx) != ctx || ctx->is_primary || !ctx->active)
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(ctx);
    depth -= context_current() == ctx;
    return CUDA_SUCCESS;
}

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
    struct progress progress = {ctx, 0, pool_free_count()};
    entry_wait_until(device_idle_ns(ctx->device));
    pool_synchronize(progress);
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSynchronize(void)
{
    return sim_cuCtxSynchronize_v2(NULL);
}
