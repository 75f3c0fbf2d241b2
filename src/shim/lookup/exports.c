#include "shim/lookup/exports.h"

#include "shim/guest.h"
#include "shim/launches.h"
#include "shim/process.h"

THREAD_LOCAL struct guest_thread guest_thread;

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

static bool resolved(enum function id)
{
    driver_resolve();
    return driver_has_next(id);
}

#define CUDA_EXPORT(symbol, base, version, stream, parameters, arguments) \
    DEFINE_EXPORT(symbol, parameters, arguments,                          \
                  process_is_attached() || (resolved(FN_##symbol) && process_attach()))
MEMORY_HOOKS(CUDA_EXPORT)
MODULE_HOOKS(CUDA_EXPORT)
LAUNCH_HOOKS(CUDA_EXPORT)

/* Neither a lookup nor NVML is a use of CUDA. */
#define PASSIVE_EXPORT(symbol, base, version, stream, parameters, arguments) \
    DEFINE_EXPORT(symbol, parameters, arguments, resolved(FN_##symbol))
LOOKUP_HOOKS(PASSIVE_EXPORT)
NVML_HOOKS(PASSIVE_EXPORT)

#define EXPORT_ROW(symbol, base, version, stream, parameters, arguments) \
    {#base, version, STREAM_##stream, symbol},
const struct export_info exports[FN_HOOK_COUNT] = {ALL_HOOKS(EXPORT_ROW)};

bool exports_wanted(enum function id)
{
#define LAUNCH_CASE(symbol, ...) case FN_##symbol:
    switch (id) {
        LAUNCH_HOOKS(LAUNCH_CASE)
        return launches_are_watched();
    default:
        return true;
    }
}
