/* Calls that load code or size the driver's own buffers, which are measured and never refused. */
#include "shim/account/context.h"
#include "shim/account/overhead.h"
#include "shim/entry/exports.h"

#define MEASURED_HOOK(symbol, base, version, stream, parameters, arguments)                \
    cu_result hook_##symbol parameters                                                     \
    {                                                                                      \
        struct device *device = process_settings.overhead_fixed ? NULL : context_device(); \
        struct meter_load before = overhead_before_load(device);                           \
        cu_result result = OVERHEAD_CALL(context_device(), NEXT(symbol) arguments);        \
        overhead_after_load(&before);                                                      \
        return result;                                                                     \
    }

MODULE_HOOKS(MEASURED_HOOK)
