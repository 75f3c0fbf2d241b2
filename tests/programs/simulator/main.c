#include "rules.h"

#include <dlfcn.h>

static size_t usable_bytes;

static size_t free_bytes(void)
{
    size_t bytes, total_bytes;
    OK(cuMemGetInfo(&bytes, &total_bytes));
    return bytes;
}

/* With memory that a context's reset does not free. */
static void shrink_the_card(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    if (free_bytes() >= CARD_BYTES + 2 * MIB)
        OK(cuMemCreate(&handle, (free_bytes() - CARD_BYTES) & -(2 * MIB), &properties, 0));
    usable_bytes = has_counts() ? CARD_BYTES : free_bytes();
}

CUcontext start(void)
{
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    if (!usable_bytes)
        shrink_the_card();
    return context;
}

/* Only a simulated card is so small. On a larger one the counts include what start() took. */
bool has_counts(void)
{
    size_t total_bytes;
    OK(cuDeviceTotalMem(&total_bytes, 0));
    return total_bytes == CARD_BYTES;
}

size_t used_bytes(void)
{
    return usable_bytes - free_bytes();
}

CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    return address;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUfunction any_kernel(void)
{
    CUmodule module;
    CUfunction kernel;
    OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"
                                 ".visible .entry kernel() { ret; }\n"));
    OK(cuModuleGetFunction(&kernel, module, "kernel"));
    return kernel;
}

CUresult launch(CUfunction kernel, CUstream stream)
{
    return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
}

CUresult try_physical(CUmemGenericAllocationHandle *handle, size_t bytes,
                      CUmemLocationType location, bool is_shareable, bool is_for_arrays)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = is_shareable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0,
        .location.type = location,
        .allocFlags.usage = is_for_arrays ? CU_MEM_CREATE_USAGE_TILE_POOL : 0,
    };
    return cuMemCreate(handle, bytes, &properties, 0);
}

CUmemGenericAllocationHandle create_physical(size_t bytes)
{
    CUmemGenericAllocationHandle handle;
    OK(try_physical(&handle, bytes, CU_MEM_LOCATION_TYPE_DEVICE, true, false));
    return handle;
}

uint64_t count_of(const char *function)
{
    uint64_t (*count)(int) = (uint64_t(*)(int))dlsym(RTLD_DEFAULT, function);
    EXPECT(count);
    return count(0);
}

int main(int argc, char **argv)
{
    const struct test_case *groups[] = {memory_cases, pool_cases, graph_cases, process_cases, NULL};
    for (size_t i = 0; groups[i]; i++)
        if (run_named_case(groups[i], argc, argv) == EXIT_SUCCESS && argc > 1)
            return EXIT_SUCCESS;
    return argc > 1 ? EXIT_FAILURE : EXIT_SUCCESS;
}
