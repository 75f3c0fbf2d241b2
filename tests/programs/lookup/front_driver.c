/* A driver that, as on WSL2, only forwards to a second one, which it finds with dlsym. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

typedef int any_function(uint64_t, uint64_t);

static void *inner;
static any_function *early_alloc;

__attribute__((constructor)) static void load_inner(void)
{
    inner = dlopen("$ORIGIN/../libcuda.so.1", RTLD_NOW);
    early_alloc = (any_function *)dlsym(inner, "cuMemAlloc_v2");
}

int cuMemAlloc_v2(uint64_t address, uint64_t bytes)
{
    return early_alloc(address, bytes);
}

#define FORWARD(name)                                       \
    int name(uint64_t a, uint64_t b)                        \
    {                                                       \
        return ((any_function *)dlsym(inner, #name))(a, b); \
    }

FORWARD(cuInit)
FORWARD(cuMemFree_v2)
FORWARD(cuMemGetInfo_v2)
FORWARD(cuCtxGetCurrent)
FORWARD(cuCtxGetDevice)
FORWARD(cuDeviceTotalMem_v2)
