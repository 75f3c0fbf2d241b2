#include "sim/libs/runtime/status.h"

#include "sim/base/notes.h"

#define ERROR(name, text)              \
    {                                  \
        cuda##name, "cuda" #name, text \
    }

/* Programs match on some of these texts, "out of memory" above all. */
static const struct error {
    cudaError_t code;
    const char *name, *text;
} errors[] = {
    ERROR(Success, "no error"),
    ERROR(ErrorInvalidValue, "invalid argument"),
    ERROR(ErrorMemoryAllocation, "out of memory"),
    ERROR(ErrorInitializationError, "initialization error"),
    ERROR(ErrorCudartUnloading, "driver shutting down"),
    ERROR(ErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR(ErrorInvalidPitchValue, "invalid pitch argument"),
    ERROR(ErrorInvalidSymbol, "invalid device symbol"),
    ERROR(ErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    ERROR(ErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"),
    ERROR(ErrorMissingConfiguration, "__global__ function call is not configured"),
    ERROR(ErrorInvalidDeviceFunction, "invalid device function"),
    ERROR(ErrorNoDevice, "no CUDA-capable device is detected"),
    ERROR(ErrorInvalidDevice, "invalid device ordinal"),
    ERROR(ErrorDeviceUninitialized, "invalid device context"),
    ERROR(ErrorPeerAccessUnsupported, "peer access is not supported between these two devices"),
    ERROR(ErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR(ErrorIllegalState, "the operation cannot be performed in the present state"),
    ERROR(ErrorSymbolNotFound, "named symbol not found"),
    ERROR(ErrorNotReady, "device not ready"),
    ERROR(ErrorLaunchOutOfResources, "too many resources requested for launch"),
    ERROR(ErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    ERROR(ErrorContextIsDestroyed, "context is destroyed"),
    ERROR(ErrorHostMemoryAlreadyRegistered, "the memory range is already mapped"),
    ERROR(ErrorHostMemoryNotRegistered, "pointer is not in a registered memory region"),
    ERROR(ErrorNotPermitted, "operation not permitted"),
    ERROR(ErrorNotSupported, "operation not supported"),
    ERROR(ErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    ERROR(ErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"),
    ERROR(ErrorStreamCaptureUnmatched, "the capture was not ended in the stream that began it"),
    ERROR(ErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    ERROR(ErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream"),
    ERROR(ErrorStreamCaptureImplicit, "the legacy stream would depend on a capturing stream"),
    ERROR(ErrorCapturedEvent, "operation not permitted on an event recorded during capture"),
    ERROR(ErrorStreamCaptureWrongThread, "the capture was not ended by the thread that began it"),
    ERROR(ErrorUnknown, "unknown error"),
};

static __thread cudaError_t last_error;

cudaError_t status_record(int code)
{
    /* "Not ready" answers a query; it is no failure. */
    if (code != cudaSuccess && code != cudaErrorNotReady)
        last_error = (cudaError_t)code;
    return (cudaError_t)code;
}

int library_refuse(const char *function)
{
    note_once(NOTE_UNSUPPORTED, function);
    return status_record(cudaErrorNotSupported);
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

static const struct error *describe(cudaError_t code)
{
    static const struct error unknown = {.name = "unrecognized error code",
                                         .text = "unrecognized error code"};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            return &errors[i];
    return &unknown;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe(error)->text;
}
