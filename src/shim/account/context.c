#include "shim/account/context.h"

#include "shim/account/overhead.h"
#include "shim/base/table.h"
#include "shim/state/process.h"

THREAD_LOCAL struct context context_last_seen;
_Atomic uint32_t context_generation = 1;

static PER_PROCESS struct lock contexts_lock;
static PER_PROCESS struct table contexts;
static PER_PROCESS _Atomic uint32_t created_count;

static void remember(cu_handle handle, const struct device *device, uint32_t owner)
{
    lock_take(&contexts_lock);
    if (handle)
        table_put(&contexts, (struct entry){.key = (uintptr_t)handle,
                                            .owner = owner,
                                            .device = (uint16_t)device->index});
    lock_give(&contexts_lock);
}

static bool recall(cu_handle handle, struct context *context)
{
    struct entry entry = table_get_under(&contexts, &contexts_lock, (uintptr_t)handle);
    if (entry.key) {
        context->device = &devices[entry.device];
        context->owner = entry.owner;
    }
    return entry.key;
}

uint32_t context_add(cu_handle handle, struct device *device, bool is_primary)
{
    uint32_t owner =
        is_primary ? (uint32_t)device->index : LEDGER_DEVICES + atomic_fetch_add(&created_count, 1);
    remember(handle, device, owner);
    atomic_fetch_add(&context_generation, 1);
    return owner;
}

/* The runtime can make its context through private tables that no hook sees. Such a context, like
 * a green one, stands for the primary. */
void context_look_up(cu_handle handle)
{
    struct context found = {.handle = handle, .generation = atomic_load(&context_generation)};
    cu_device ordinal = 0;
    if ((handle || !driver_has(FN_cuCtxGetCurrent)) && !recall(handle, &found) &&
        (!driver_has(FN_cuCtxGetDevice) || DRIVER(cuCtxGetDevice)(&ordinal) == CU_OK) &&
        (found.device = device_for_ordinal(ordinal))) {
        found.owner = (uint32_t)found.device->index;
        remember(handle, found.device, found.owner);
    }
    /* A reset primary comes back to life under its old handle, with no call to say so. */
    if (found.device && found.owner < LEDGER_DEVICES)
        overhead_context_seen(found.device);
    if (!found.device)
        found.generation = 0; /* so that it is asked again */
    context_last_seen = found;
}

struct device *context_device(void)
{
    return process_is_attached() ? context_current()->device : NULL;
}

struct device *context_device_of_stream(cu_handle stream)
{
    const struct context *current = context_current();
    cu_handle handle = NULL;
    struct context found = {0};
    if (!stream || OWN_CALL(DRIVER(cuStreamGetCtx)(stream, &handle)) != CU_OK ||
        handle == current->handle)
        return current->device;
    if (!recall(handle, &found) && DRIVER(cuCtxPushCurrent_v2)(handle) == CU_OK) {
        found.device = context_current()->device;
        DRIVER(cuCtxPopCurrent_v2)(&handle);
    }
    return found.device;
}

bool context_take(cu_handle handle, struct context *taken)
{
    struct entry entry;
    bool known = table_take_under(&contexts, &contexts_lock, (uintptr_t)handle, &entry);
    atomic_fetch_add(&context_generation, 1);
    if (known)
        *taken = (struct context){handle, &devices[entry.device], entry.owner, 0};
    return known;
}

void context_put_back(const struct context *taken)
{
    remember(taken->handle, taken->device, taken->owner);
    atomic_fetch_add(&context_generation, 1);
}

void context_drop_primary(const struct device *device)
{
    table_drain(&contexts, &contexts_lock, table_is_owned_by, (uint32_t)device->index, NULL);
    atomic_fetch_add(&context_generation, 1);
}

void context_forget(void)
{
    context_last_seen = (struct context){0};
}
