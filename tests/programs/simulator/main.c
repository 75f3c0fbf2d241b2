#include "rules.h"

#include <dlfcn.h>

CUcontext start(void)
{
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    return context;
}

size_t used_bytes(void)
{
    size_t free_bytes, total_bytes;
    OK(cuMemGetInfo(&free_bytes, &total_bytes));
    return total_bytes - free_bytes;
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
    OK(cuModuleLoadData(&module, "image"));
    OK(cuModuleGetFunction(&kernel, module, "kernel"));
    return kernel;
}

CUresult launch(CUfunction kernel, CUstream stream)
{
    return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
}

CUmemGenericAllocationHandle create_physical(size_t bytes, CUmemLocationType location)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location.type = location,
        .allocFlags.usage = CU_MEM_CREATE_USAGE_TILE_POOL,
    };
    CUmemGenericAllocationHandle handle;
    OK(cuMemCreate(&handle, bytes, &properties, 0));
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
