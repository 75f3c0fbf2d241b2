#include "sim/model/context.h"

#include <string.h>

#define MOST_STACK_BYTES ((uint64_t)512 * 1024)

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

bool context_push(CUcontext context)
{
    if (depth == STACK_DEPTH)
        return false;
    stack[depth++] = context;
    return true;
}

CUcontext context_pop(void)
{
    return depth ? stack[--depth] : NULL;
}

CUcontext context_top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUcontext context_current(void)
{
    return resolve(context_top());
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

struct progress context_progress(CUcontext context, uint64_t stream_id)
{
    return (struct progress){context, context->device, stream_id, pool_free_count()};
}

CUcontext context_new(CUdevice device)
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
    CUcontext alias = context_new(primary->device);
    alias->primary = primary;
    alias->active = true;
    return alias;
}

CUresult context_activate(CUcontext context)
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

void context_deactivate(CUcontext context)
{
    if (!context->active)
        return;
    context->active = false;
    object_destroy_children(context);
    pool_observe(context_progress(context, 0));
    device_give(context->device, VRAM_OVERHEAD, context->overhead_bytes);
    device_count_context(context->device, -1);
    context->legacy_stream = NULL;
    context->peers = 0;
}

CUresult context_primary(CUdevice device, CUcontext *context)
{
    TRY(device_check(device));
    if (!primaries[device]) {
        primaries[device] = context_new(device);
        primaries[device]->is_primary = true;
    }
    *context = primaries[device];
    return CUDA_SUCCESS;
}

/* Every thread that can be resident gets a stack; the default one is part of BSSIM_CONTEXT. */
CUresult context_resize_stacks(CUcontext context, uint64_t stack_bytes)
{
    REQUIRE(stack_bytes <= MOST_STACK_BYTES);
    uint64_t threads = (uint64_t)settings_get()->sm_count * device_architecture()->sm_threads;
    uint64_t extra_bytes = larger(stack_bytes, CONTEXT_STACK_BYTES) - CONTEXT_STACK_BYTES;
    uint64_t bytes = settings_get()->context_bytes + round_up(extra_bytes * threads, PAGE_BYTES);
    if (bytes > context->overhead_bytes)
        TRY(device_take(context->device, VRAM_OVERHEAD, bytes - context->overhead_bytes));
    else
        device_give(context->device, VRAM_OVERHEAD, context->overhead_bytes - bytes);
    context->overhead_bytes = bytes;
    return CUDA_SUCCESS;
}
