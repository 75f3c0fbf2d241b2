/* Kernel launches, which are hooked only so that a trial can find its steps. */
#include "shim/entry/exports.h"
#include "shim/entry/launches.h"

/* Every launch function calls its kernel `kernel`; they differ in where the stream is. */
#define STREAM_OF_cuLaunchKernel stream
#define STREAM_OF_cuLaunchCooperativeKernel stream
#define STREAM_OF_cuLaunchKernelEx (config ? config->stream : NULL)

#define LAUNCH_HOOK(symbol, base, version, default_stream, parameters, arguments) \
    ALWAYS_INLINE cu_result hook_##symbol parameters                              \
    {                                                                             \
        launches_record((uintptr_t)kernel << 1, STREAM_OF_##base,                 \
                        STREAM_##default_stream == STREAM_PER_THREAD);            \
        return NEXT(symbol) arguments;                                            \
    }

LAUNCH_HOOKS(LAUNCH_HOOK)
LAUNCH_HOOKS(CUDA_EXPORT)
