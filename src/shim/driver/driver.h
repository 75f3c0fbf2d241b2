/* The functions beneath the shim: the driver's and NVML's own, and the next in line for a hook. */
#pragma once

#include "shim/base/cuda_abi.h"
#include "shim/base/functions.h"
#include "shim/base/guest.h"

#include <stdatomic.h>

#define FUNCTION_ID(symbol, ...) FN_##symbol,
enum function {
    ALL_HOOKS(FUNCTION_ID) FN_HOOK_COUNT,
    FN_LAST_HOOK = FN_HOOK_COUNT - 1,
    DRIVER_CALLS(FUNCTION_ID) NVML_CALLS(FUNCTION_ID) FN_COUNT,
};
#undef FUNCTION_ID

#define HOOK_TYPE(symbol, base, version, stream, parameters, arguments) \
    CALL_TYPE(symbol, parameters)
#define CALL_TYPE(symbol, parameters) typedef cu_result symbol##_type parameters;
ALL_HOOKS(HOOK_TYPE)
DRIVER_CALLS(CALL_TYPE)
NVML_CALLS(CALL_TYPE)
#undef HOOK_TYPE
#undef CALL_TYPE

/* A function that is absent is one that returns an error, so callers need no check. */
HIDDEN_EXTERN _Atomic(void *) driver_own[FN_COUNT], driver_next[FN_HOOK_COUNT];

/* For the shim's own needs: the library's function itself. */
#define DRIVER(symbol) \
    ((symbol##_type *)atomic_load_explicit(&driver_own[FN_##symbol], memory_order_relaxed))

/* For passing the host's call on: another preloaded library's hook, or else the same. */
#define NEXT(symbol) \
    ((symbol##_type *)atomic_load_explicit(&driver_next[FN_##symbol], memory_order_relaxed))

extern const char *const driver_symbols[FN_COUNT];

/* Fills the tables, if a library was loaded or unloaded since the last time. It loads nothing. */
void driver_resolve(void);

bool driver_has(enum function id);
bool driver_has_next(enum function id);

/* Finds the driver, and returns whether it has this function. */
bool driver_provides(enum function id);

struct own_calls {
    int capture_mode, cancel_state;
};

/* Brackets calls of our own, which must neither invalidate a stream capture on any thread, nor be
 * where this thread is cancelled. No lock of ours may be held across any call into the driver: it
 * can block until another thread has made a call of its own. */
struct own_calls driver_begin_own_calls(void);
void driver_end_own_calls(struct own_calls before);

/* One such call, and its result. */
#define OWN_CALL(call)                                    \
    ({                                                    \
        struct own_calls own_ = driver_begin_own_calls(); \
        cu_result result_ = (call);                       \
        driver_end_own_calls(own_);                       \
        result_;                                          \
    })

/* The stream that a null handle means to a hook with the per-thread default. */
static inline cu_handle driver_stream(cu_handle stream, bool per_thread)
{
    return !stream && per_thread ? CU_PER_THREAD_STREAM : stream;
}

bool driver_is_capturing(cu_handle stream);
