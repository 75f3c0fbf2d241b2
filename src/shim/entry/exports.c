#include "shim/entry/exports.h"

#include "shim/entry/launches.h"

/* The hooks that must be fastest are exported beside their code, so that it is inlined. */
ORDINARY_HOOKS(CUDA_EXPORT)

/* Neither a lookup nor NVML is a use of CUDA. */
#define PASSIVE_EXPORT(symbol, base, version, stream, parameters, arguments) \
    DEFINE_EXPORT(symbol, parameters, arguments, driver_provides(FN_##symbol))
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
