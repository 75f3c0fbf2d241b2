/* Calls that load code or size the driver's own buffers. They are measured, and never refused. */
#include "shim/account/overhead.h"
#include "shim/driver/driver.h"

#define MEASURED_HOOK(symbol, base, version, stream, parameters, arguments)         \
    cu_result hook_##symbol parameters                                              \
    {                                                                               \
        struct meter_load before = overhead_before_load();                          \
        cu_result result = OVERHEAD_CALL(device_current(), NEXT(symbol) arguments); \
        overhead_after_load(&before);                                               \
        return result;                                                              \
    }

MODULE_HOOKS(MEASURED_HOOK)
