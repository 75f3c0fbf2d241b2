/* A library that is linked to the driver, and allocates from its constructor. */
#include <dlfcn.h>
#include <stdint.h>

int cuInit(unsigned flags);
int cuMemAlloc_v2(uint64_t *address, uint64_t bytes);
int cuMemFree_v2(uint64_t address);

int plugin_result = -1;

int plugin_allocate(uint64_t *address, uint64_t bytes)
{
    return cuMemAlloc_v2(address, bytes);
}

__attribute__((constructor)) static void start(void)
{
    uint64_t address;
    plugin_result = cuInit(0) || cuMemAlloc_v2(&address, 4096) || cuMemFree_v2(address);
}

int cudnnCreate(void)
{
    return 9;
}

/* Only the driver, which this library depends on, has this function. */
int plugin_finds_next_and_default(void)
{
    return dlsym(RTLD_NEXT, "cuDeviceGetCount") && !dlsym(RTLD_NEXT, "cudnnCreate") &&
           dlsym(RTLD_DEFAULT, "cudnnCreate");
}
