/* Another preloaded tool, which counts allocations and finds the driver through dlsym. */
#include <dlfcn.h>
#include <stdint.h>

int interposer_calls;

int cuMemAlloc_v2(uint64_t *address, uint64_t bytes)
{
    interposer_calls++;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return ((__typeof__(&cuMemAlloc_v2))dlsym(driver, "cuMemAlloc_v2"))(address, bytes);
}
