/* The exported hooks, and what a lookup needs in order to choose among them. */
#pragma once

#include "shim/driver/driver.h"
#include "shim/life.h"

#define DECLARE_HOOK(symbol, ...) symbol##_type symbol, hook_##symbol;
ALL_HOOKS(DECLARE_HOOK)

enum default_stream {
    STREAM_ANY,
    STREAM_LEGACY,
    STREAM_PER_THREAD,
};

struct export_info {
    const char *base_name;
    int first_version;
    enum default_stream stream;
    void *function;
};

extern const struct export_info exports[FN_HOOK_COUNT];

/* False for a kernel launch outside a trial: the host then gets the driver's own pointer. */
bool exports_wanted(enum function id);

/* For hooks that differ only in what their list says of them. */
#define DEFINE_HOOK(symbol, parameters, result) \
    cu_result hook_##symbol parameters          \
    {                                           \
        return result;                          \
    }

#define DEFINE_EXPORT(symbol, parameters, arguments, is_ready)                            \
    EXPORT cu_result symbol parameters                                                    \
    {                                                                                     \
        struct guest_call call;                                                           \
        if (!guest_enter(&call))                                                          \
            return DRIVER(symbol) arguments;                                              \
        cu_result result = (is_ready) ? hook_##symbol arguments : NEXT(symbol) arguments; \
        guest_leave(&call);                                                               \
        return result;                                                                    \
    }

/* Applied to a list of hooks, this defines their exported functions. */
#define CUDA_EXPORT(symbol, base, version, stream, parameters, arguments) \
    DEFINE_EXPORT(symbol, parameters, arguments,                          \
                  !guest_is_stranger() || life_admit_thread(FN_##symbol))
