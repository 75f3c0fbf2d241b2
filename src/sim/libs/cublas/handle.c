#include "sim/libs/cublas/handle.h"

#include "sim/base/notes.h"
#include "sim/libs/driver.h"
#include "sim/libs/generation.h"

#include <stdlib.h>

/* A handle's constants and two default workspaces. An H100 took 66 MiB; the others are assumed. */
#define BUFFERS_BYTES(major) ((uint64_t)((major) >= 9 ? 66 : 10) << 20)

#define STATUS(name, text)                                 \
    {                                                      \
        CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, text \
    }

static const struct status {
    cublasStatus_t code;
    const char *name, *text;
} statuses[] = {
    STATUS(SUCCESS, "success"),
    STATUS(NOT_INITIALIZED, "the library was not initialized"),
    STATUS(ALLOC_FAILED, "the resource allocation failed"),
    STATUS(INVALID_VALUE, "an unsupported value or parameter was passed to the function"),
    STATUS(EXECUTION_FAILED, "the function failed to launch on the GPU"),
    STATUS(NOT_SUPPORTED, "the requested functionality is not supported"),
    STATUS(INTERNAL_ERROR, "an internal operation failed"),
};

static const struct status *describe(cublasStatus_t code)
{
    size_t i = 0;
    while (i + 1 < sizeof statuses / sizeof *statuses && statuses[i].code != code)
        i++;
    return &statuses[i];
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    return describe(status)->name;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return describe(status)->text;
}

int library_refuse(const char *function)
{
    note_once(NOTE_UNSUPPORTED, function);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t handle_launch(cublasHandle_t handle, const char *routine)
{
    return driver_launch_named(routine, handle->stream) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                        : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    CUmodule buffers;
    int device, major;
    CUresult result = driver_enter();
    if (result || (result = driver_current_device(&device)) ||
        (result = driver.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                            device)) ||
        (result = driver_hold(BUFFERS_BYTES(major), &buffers)))
        return result == CUDA_ERROR_OUT_OF_MEMORY ? CUBLAS_STATUS_ALLOC_FAILED
                                                  : CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = calloc(1, sizeof **handle);
    if (*handle)
        (*handle)->buffers = buffers;
    else
        driver.ModuleUnload(buffers);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    driver.ModuleUnload(handle->buffers);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check(cublasHandle_t handle, bool valid)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

#define SETTING(name, type, field, value)                                            \
    cublasStatus_t cublasSet##name(cublasHandle_t handle, type value)                \
    {                                                                                \
        if (handle)                                                                  \
            handle->field = (value);                                                 \
        return check(handle, true);                                                  \
    }                                                                                \
    cublasStatus_t cublasGet##name(cublasHandle_t handle, __typeof__(type) *(value)) \
    {                                                                                \
        if (handle && (value))                                                       \
            *(value) = handle->field;                                                \
        return check(handle, value);                                                 \
    }

SETTING(Stream_v2, cudaStream_t, stream, streamId)
SETTING(PointerMode_v2, cublasPointerMode_t, pointer_mode, mode)
SETTING(MathMode, cublasMath_t, math_mode, mode)

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = library_cuda_major * 10000;
    return CUBLAS_STATUS_SUCCESS;
}

/* Harmless no-ops: they only steer the choice of kernel. */

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace,
                                     size_t workspaceSizeInBytes)
{
    (void)workspaceSizeInBytes;
    return check(handle, (uintptr_t)workspace % 256 == 0);
}

cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int smCountTarget)
{
    return check(handle, smCountTarget >= 0);
}
