/* A driver that does almost nothing, and needs no toolkit: for lookup tests on any architecture,
 * and for measuring what the shim adds. It has one 80 GiB card, and also answers as NVML. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define PAGE ((uint64_t)2 << 20)
#define TOTAL ((uint64_t)80 << 30)
#define SUCCEEDS(name) \
    int name(void)     \
    {                  \
        return 0;      \
    }
#define GIVES(name, type, value) \
    int name(type *out)          \
    {                            \
        *out = (value);          \
        return 0;                \
    }

static uint64_t next_small = (uint64_t)1 << 40, next_large = (uint64_t)1 << 44;
static int context;

SUCCEEDS(cuInit)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuLaunchKernel)
GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceGetAttribute, int, 1)
GIVES(cuCtxGetDevice, int, 0)
GIVES(cuCtxGetCurrent, void *, &context)
GIVES(cuDevicePrimaryCtxRetain, void *, &context)
GIVES(cuDeviceTotalMem_v2, uint64_t, TOTAL)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)

int cuDeviceGetUuid(unsigned char *uuid)
{
    memset(uuid, 0x11, 16);
    return 0;
}

int cuMemGetInfo_v2(uint64_t *free_bytes, uint64_t *total_bytes)
{
    *free_bytes = *total_bytes = TOTAL;
    return 0;
}

/* Small requests share pages, 512 bytes apart, and never straddle two. */
int cuMemAlloc_v2(uint64_t *address, uint64_t bytes)
{
    if (bytes > PAGE / 2) {
        *address = next_large;
        next_large += (bytes + PAGE - 1) / PAGE * PAGE;
        return 0;
    }
    if (next_small % PAGE + bytes > PAGE)
        next_small += PAGE - next_small % PAGE;
    *address = next_small;
    next_small += (bytes + 511) / 512 * 512;
    return 0;
}

static uint64_t handle_count;

GIVES(cuMemCreate, uint64_t, ++handle_count)
GIVES(cuMemExportToShareableHandle, int, open("/dev/null", O_RDWR))
SUCCEEDS(cuMemMap)
SUCCEEDS(cuMemRelease)
SUCCEEDS(cuStreamSynchronize)

/* The caller has mapped handle N at page N. */
int cuMemRetainAllocationHandle(uint64_t *handle, uint64_t address)
{
    *handle = address / PAGE;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);

/* What a driver newer than the shim might hand out for cuMemGetInfo. */
static int future_variant(void)
{
    return 77;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    (void)flags;
    const struct {
        const char *name;
        void *function;
    } table[] = {
        {"cuInit", cuInit},
        {"cuMemAlloc", cuMemAlloc_v2},
        {"cuMemFree", cuMemFree_v2},
        {"cuMemGetInfo", version >= 99000 ? (void *)future_variant : (void *)cuMemGetInfo_v2},
        {"cuLaunchKernel", cuLaunchKernel},
        {"cuGetProcAddress",
         version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress},
    };
    *function = NULL;
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(name, table[i].name) == 0)
            *function = table[i].function;
    if (status)
        *status = !*function;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}

SUCCEEDS(nvmlInit_v2)
GIVES(nvmlDeviceGetCount_v2, unsigned, 1)

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **card)
{
    *card = &context;
    return index ? 2 : 0;
}

int nvmlDeviceGetUUID(void *card, char *text, unsigned size)
{
    snprintf(text, size, "GPU-11111111-1111-1111-1111-111111111111");
    return !card;
}

int nvmlDeviceGetComputeRunningProcesses(void *card, unsigned *count)
{
    *count = 0;
    return !card;
}

#define SAME_AS(name, other) __typeof__(other) name __attribute__((alias(#other)));
SAME_AS(nvmlInit, nvmlInit_v2)
SAME_AS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2)
SAME_AS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2)
SAME_AS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses)
SAME_AS(nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses)
