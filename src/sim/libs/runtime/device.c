/* The runtime's functions on devices, versions and driver entry points. */
#include "sim/libs/generation.h"
#include "sim/libs/runtime/status.h"

static int runtime_version(void)
{
    return library_cuda_major == 12 ? 12090 : 13000;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    if (!version)
        return status_record(cudaErrorInvalidValue);
    *version = runtime_version();
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    if (!version)
        return status_record(cudaErrorInvalidValue);
    /* This works with no usable device, and gives 0 with no driver. */
    *version = 0;
    driver_start();
    return driver.DriverGetVersion ? status_record(driver.DriverGetVersion(version)) : cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function, unsigned version,
                                             unsigned long long flags, void *status)
{
    return WITH_DRIVER(driver.GetProcAddress(symbol, function, (int)version, flags, status));
}

cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **function, unsigned long long flags,
                                    void *status)
{
    return cudaGetDriverEntryPointByVersion(symbol, function, (unsigned)runtime_version(), flags,
                                            status);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (count)
        *count = 0;
    return WITH_DRIVER(driver.DeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device)
{
    return AFTER(device ? cudaSuccess : cudaErrorInvalidValue, driver_current_device(device));
}

cudaError_t cudaSetDevice(int device)
{
    return status_record(driver_select_device(device));
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int device;
    return AFTER(driver_current_device(&device),
                 driver.DevicePrimaryCtxSetFlags(device, flags & ~cudaDeviceMapHost));
}

cudaError_t cudaDeviceReset(void)
{
    return status_record(driver_reset_device());
}

cudaError_t cudaDeviceSynchronize(void)
{
    return WITH_CONTEXT(driver.CtxSynchronize());
}

FORWARD_3(cudaDeviceGetAttribute, WITH_DRIVER, DeviceGetAttribute, int *, CUdevice_attribute, int)
FORWARD_3(cudaDeviceGetPCIBusId, WITH_DRIVER, DeviceGetPCIBusId, char *, int, int)
FORWARD_2(cudaDeviceGetLimit, WITH_CONTEXT, CtxGetLimit, size_t *, CUlimit)
FORWARD_2(cudaDeviceSetLimit, WITH_CONTEXT, CtxSetLimit, CUlimit, size_t)
FORWARD_2(cudaDeviceGetStreamPriorityRange, WITH_CONTEXT, CtxGetStreamPriorityRange, int *, int *)
FORWARD_3(cudaDeviceCanAccessPeer, WITH_DRIVER, DeviceCanAccessPeer, int *, int, int)

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    CUresult result = driver_primary_context(peer, &context);
    return result ? status_record(result)
                  : WITH_CONTEXT(driver.CtxEnablePeerAccess(context, flags));
}

/* Harmless no-ops: they have no output, and change no memory. */
#define NO_OP(name, ...)                      \
    cudaError_t name(__VA_ARGS__)             \
    {                                         \
        return status_record(driver_enter()); \
    }
#define UNUSED __attribute__((unused))

NO_OP(cudaProfilerStart, void)
NO_OP(cudaProfilerStop, void)
NO_OP(cudaDeviceSetCacheConfig, UNUSED int config)
NO_OP(cudaFuncSetCacheConfig, UNUSED const void *function, UNUSED int config)
