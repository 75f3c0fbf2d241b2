/* The way into and out of the shim: a recursion guard, and the host's errno kept. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Telling the compiler that a variable is the shim's own saves an instruction at each use. */
#define HIDDEN_EXTERN extern __attribute__((visibility("hidden")))
#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define HOT static ALWAYS_INLINE
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

struct guest_thread {
    bool inside;
    bool driver_was_asked;   /* an allocating hook ran during this cudaMalloc */
    const char *runtime_api; /* set while inside cudaMalloc */
    int *errno_address;      /* kept, to save a call into libc on each entry */
};

extern THREAD_LOCAL struct guest_thread guest_thread;

struct guest_call {
    int saved_errno;
};

/* False if this thread is already inside: the driver or another interposer has called back, and
 * the outer call does the accounting. Then guest_leave must not be called. */
static inline bool guest_enter(struct guest_call *call)
{
    if (UNLIKELY(guest_thread.inside))
        return false;
    guest_thread.inside = true;
    if (UNLIKELY(!guest_thread.errno_address))
        guest_thread.errno_address = &errno;
    call->saved_errno = *guest_thread.errno_address;
    return true;
}

static inline void guest_leave(const struct guest_call *call)
{
    *guest_thread.errno_address = call->saved_errno;
    guest_thread.inside = false;
}
