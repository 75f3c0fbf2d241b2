/* The start of CUDA, and the making and ending of contexts. */
#include "shim/account/context.h"
#include "shim/account/overhead.h"
#include "shim/driver/visible.h"
#include "shim/entry/exports.h"
#include "shim/entry/launches.h"
#include "shim/memory/arrays.h"
#include "shim/memory/graphs.h"
#include "shim/memory/late_frees.h"
#include "shim/watch/evidence.h"

cu_result hook_cuInit(unsigned flags)
{
    static atomic_bool checked;
    driver_resolve(); /* the host may have unloaded the driver and loaded it again */
    if (!atomic_load(&checked))
        visible_keep_within(process_settings.text[SETTING_CARDS]);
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

static cu_result made(cu_result result, struct meter_start *before, const cu_handle *handle,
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
    if (result == CU_OUT_OF_MEMORY && device)
        evidence_context_refused(device);
    if (before->has_looked)
        meter_after_context(device);
    return result;
}

#define KIND_OF_cuCtxCreate CREATED
#define KIND_OF_cuDevicePrimaryCtxRetain PRIMARY
#define KIND_OF_cuGreenCtxCreate GREEN
#define NEW_CONTEXT_HOOK(symbol, base, version, stream, parameters, arguments) \
    cu_result hook_##symbol parameters                                         \
    {                                                                          \
        struct device *on = device_for_ordinal(device);                        \
        struct meter_start before;                                             \
        overhead_before_context(&before, on, KIND_OF_##base != CREATED);       \
        cu_result result = OVERHEAD_CALL(on, NEXT(symbol) arguments);          \
        return made(result, &before, context, on, KIND_OF_##base);             \
    }
NEW_CONTEXT_HOOKS(NEW_CONTEXT_HOOK)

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

#define CONTEXT_END_HOOK(symbol, base, version, stream, parameters, arguments) \
    DEFINE_HOOK(symbol, parameters, destroy(NEXT(symbol), context))
CONTEXT_END_HOOKS(CONTEXT_END_HOOK)

static cu_result after_primary(cu_result result, cu_device ordinal, void (*then)(struct device *))
{
    struct device *device = result == CU_OK ? device_for_ordinal(ordinal) : NULL;
    if (device)
        then(device);
    return result;
}

#define AFTER_cuDevicePrimaryCtxRelease release_primary_if_ended
#define AFTER_cuDevicePrimaryCtxReset release_primary
#define PRIMARY_END_HOOK(symbol, base, version, stream, parameters, arguments) \
    DEFINE_HOOK(symbol, parameters, after_primary(NEXT(symbol)(device), device, AFTER_##base))
PRIMARY_END_HOOKS(PRIMARY_END_HOOK)
