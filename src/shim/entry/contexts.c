/* The start of CUDA, and the making and ending of contexts. */
#include "shim/account/context.h"
#include "shim/account/overhead.h"
#include "shim/entry/exports.h"
#include "shim/entry/launches.h"
#include "shim/memory/arrays.h"
#include "shim/memory/graphs.h"
#include "shim/memory/late_frees.h"

cu_result hook_cuInit(unsigned flags)
{
    static atomic_bool checked;
    driver_resolve(); /* the host may have unloaded the driver and loaded it again */
    cu_result result = NEXT(cuInit)(flags);
    if (result == CU_OK && !atomic_exchange(&checked, true))
        device_check_limit_names();
    return result;
}

enum context_kind {
    CREATED,
    PRIMARY,
    GREEN /* which retains the primary */
};

static cu_result made(cu_result result, struct context_probe *before, const cu_handle *handle,
                      struct device *device, enum context_kind kind)
{
    if (result == CU_OK && device) {
        /* Only a context of its own is current when the call returns. */
        if (kind == PRIMARY)
            before->context = *handle;
        if (kind == GREEN)
            DRIVER(cuCtxFromGreenCtx)(&before->context, *handle);
        overhead_context_made(before, device, context_add(*handle, device, kind != CREATED));
    }
    overhead_after_context(before, device);
    return result;
}

/* Makes `call`, which gives `*handle` on the device with this ordinal. */
#define MAKE_CONTEXT(handle, ordinal, kind, call)                 \
    struct device *made_on = device_for_ordinal(ordinal);         \
    struct context_probe before;                                  \
    overhead_before_context(&before, made_on, (kind) != CREATED); \
    return made(OVERHEAD_CALL(made_on, call), &before, handle, made_on, kind)

cu_result hook_cuCtxCreate_v2(cu_handle *context, unsigned flags, cu_device device)
{
    MAKE_CONTEXT(context, device, CREATED, NEXT(cuCtxCreate_v2)(context, flags, device));
}

cu_result hook_cuCtxCreate_v3(cu_handle *context, void *affinity, int count, unsigned flags,
                              cu_device device)
{
    MAKE_CONTEXT(context, device, CREATED,
                 NEXT(cuCtxCreate_v3)(context, affinity, count, flags, device));
}

cu_result hook_cuCtxCreate_v4(cu_handle *context, void *options, unsigned flags, cu_device device)
{
    MAKE_CONTEXT(context, device, CREATED, NEXT(cuCtxCreate_v4)(context, options, flags, device));
}

cu_result hook_cuDevicePrimaryCtxRetain(cu_handle *context, cu_device device)
{
    MAKE_CONTEXT(context, device, PRIMARY, NEXT(cuDevicePrimaryCtxRetain)(context, device));
}

cu_result hook_cuGreenCtxCreate(cu_handle *context, cu_handle resources, cu_device device,
                                unsigned flags)
{
    MAKE_CONTEXT(context, device, GREEN, NEXT(cuGreenCtxCreate)(context, resources, device, flags));
}

/* The driver frees a context's linear, managed and array memory, but not pools or handles. */
static void release_owner(struct device *device, uint32_t owner)
{
    launches_context_ended(owner);
    late_frees_release_owner(owner);
    addresses_release_owner(owner);
    arrays_release_owner(owner);
    account_collect(COLLECT_ALL);
    graphs_reread(device);
    overhead_context_ended(device, owner);
}

static void release_primary(struct device *device)
{
    context_drop_primary(device);
    release_owner(device, (uint32_t)device->index);
}

static void release_primary_if_ended(struct device *device)
{
    unsigned flags;
    int active = 1;
    if (DRIVER(cuDevicePrimaryCtxGetState)(device->ordinal, &flags, &active) == CU_OK && !active)
        release_primary(device);
}

static cu_result destroy(cuCtxDestroy_type *next, cu_handle handle)
{
    struct context taken;
    bool known = context_take(handle, &taken);
    cu_result result = next(handle);
    if (known && result != CU_OK)
        context_put_back(&taken);
    else if (known && taken.owner >= LEDGER_DEVICES)
        release_owner(taken.device, taken.owner);
    else if (known)
        release_primary_if_ended(taken.device);
    return result;
}

cu_result hook_cuCtxDestroy(cu_handle context)
{
    return destroy(NEXT(cuCtxDestroy), context);
}

cu_result hook_cuCtxDestroy_v2(cu_handle context)
{
    return destroy(NEXT(cuCtxDestroy_v2), context);
}

cu_result hook_cuGreenCtxDestroy(cu_handle context)
{
    return destroy(NEXT(cuGreenCtxDestroy), context);
}

static cu_result after_primary(cu_result result, cu_device ordinal, void (*then)(struct device *))
{
    struct device *device = result == CU_OK ? device_for_ordinal(ordinal) : NULL;
    if (device)
        then(device);
    return result;
}

cu_result hook_cuDevicePrimaryCtxRelease(cu_device device)
{
    return after_primary(NEXT(cuDevicePrimaryCtxRelease)(device), device, release_primary_if_ended);
}

cu_result hook_cuDevicePrimaryCtxRelease_v2(cu_device device)
{
    return after_primary(NEXT(cuDevicePrimaryCtxRelease_v2)(device), device,
                         release_primary_if_ended);
}

cu_result hook_cuDevicePrimaryCtxReset(cu_device device)
{
    return after_primary(NEXT(cuDevicePrimaryCtxReset)(device), device, release_primary);
}

cu_result hook_cuDevicePrimaryCtxReset_v2(cu_device device)
{
    return after_primary(NEXT(cuDevicePrimaryCtxReset_v2)(device), device, release_primary);
}
