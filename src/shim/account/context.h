/* Which device a context is on, and who owns what is allocated in it. */
#pragma once

#include "shim/driver/driver.h"
#include "shim/state/device.h"

struct context {
    cu_handle handle;
    struct device *device; /* NULL if there is no usable context */
    /* Records carry this, and are refunded when it ends. A primary context, and every green one on
     * it, has its device's index; others have numbers of their own. */
    uint32_t owner;
    uint32_t generation;
};

extern THREAD_LOCAL struct context context_last_seen;
/* Never zero; rises when any context starts or ends. */
HIDDEN_EXTERN _Atomic uint32_t context_generation;

void context_look_up(cu_handle handle);

/* The result holds until this thread's next call. */
static inline const struct context *context_current(void)
{
    cu_handle handle = NULL;
    DRIVER(cuCtxGetCurrent)(&handle);
    if (UNLIKELY(handle != context_last_seen.handle ||
                 context_last_seen.generation != atomic_load(&context_generation)))
        context_look_up(handle);
    return &context_last_seen;
}

/* The current context's device, or NULL. */
struct device *context_device(void);

/* The device on which a stream's work runs, or NULL. */
struct device *context_device_of_stream(cu_handle stream);

/* Records a context that the host has just made or retained, and returns its owner. */
uint32_t context_add(cu_handle handle, struct device *device, bool is_primary);

/* Takes a context out of the record, before it is destroyed and its handle can be reused. */
bool context_take(cu_handle handle, struct context *taken);
void context_put_back(const struct context *taken);

/* Forgets the handles of a primary context that has ended. */
void context_drop_primary(const struct device *device);

void context_forget(void);
