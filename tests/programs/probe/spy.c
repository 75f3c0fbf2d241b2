#include "spy.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#ifdef __aarch64__
#define DLSYM_VERSION "GLIBC_2.17"
#else
#define DLSYM_VERSION "GLIBC_2.2.5"
#endif

struct spy_counts spy;

static CUresult (*real_retain)(CUcontext *, CUdevice);
static CUresult (*real_reset)(CUdevice), (*real_release)(CUdevice);

static CUresult count_retain(CUcontext *context, CUdevice device)
{
    spy.retains++;
    return real_retain(context, device);
}

static CUresult count_reset(CUdevice device)
{
    spy.resets++;
    return real_reset(device);
}

static CUresult count_release(CUdevice device)
{
    spy.releases++;
    return real_release(device);
}

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *found)
{
    spy.lookups++;
    CUresult status = cuGetProcAddress(name, function, version, flags, found);
    if (status != CUDA_SUCCESS || !*function)
        return status;
    if (strcmp(name, "cuGetProcAddress") == 0 && version >= 12000)
        *function = look_up;
    else if (strcmp(name, "cuDevicePrimaryCtxRetain") == 0)
        real_retain = *function, *function = count_retain;
    else if (strcmp(name, "cuDevicePrimaryCtxReset") == 0)
        real_reset = *function, *function = count_reset;
    else if (strcmp(name, "cuDevicePrimaryCtxRelease") == 0)
        real_release = *function, *function = count_release;
    return status;
}

void *dlsym(void *handle, const char *name)
{
    void *(*real_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
    return strcmp(name, "cuGetProcAddress_v2") == 0 ? (void *)look_up : real_dlsym(handle, name);
}
