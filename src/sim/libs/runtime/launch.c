/* The runtime's kernel launches, <<<...>>> among them. */
#include "sim/libs/runtime/kernels.h"
#include "sim/libs/runtime/status.h"

cudaError_t ORDERED(cudaLaunchKernel)(const void *stub, dim3 grid, dim3 block, void **arguments,
                                      size_t shared_bytes, CUstream stream)
{
    CUfunction function;
    return AFTER(kernels_prepare_launch(stub, grid, block, &function),
                 STREAM_DRIVER.LaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                            block.z, shared_bytes, stream, arguments, NULL));
}

/* nvcc 13 launches through this, with the handle from __cudaGetKernel: the stub itself. */
cudaError_t ORDERED(__cudaLaunchKernel)(const void *stub, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, CUstream stream)
{
    return ORDERED(cudaLaunchKernel)(stub, grid, block, arguments, shared_bytes, stream);
}

cudaError_t ORDERED(cudaLaunchCooperativeKernel)(const void *stub, dim3 grid, dim3 block,
                                                 void **arguments, size_t shared_bytes,
                                                 CUstream stream)
{
    CUfunction function;
    return AFTER(kernels_prepare_launch(stub, grid, block, &function),
                 STREAM_DRIVER.LaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x,
                                                       block.y, block.z, shared_bytes, stream,
                                                       arguments));
}

cudaError_t ORDERED(cudaLaunchKernelExC)(const cudaLaunchConfig_t *config, const void *stub,
                                         void **arguments)
{
    if (!config)
        return status_record(cudaErrorInvalidValue);
    dim3 grid = config->gridDim, block = config->blockDim;
    CUlaunchConfig translated = {
        grid.x,
        grid.y,
        grid.z,
        block.x,
        block.y,
        block.z,
        config->dynamicSmemBytes,
        config->stream,
        (CUlaunchAttribute *)config->attrs,
        config->numAttrs,
    };
    CUfunction function;
    return AFTER(kernels_prepare_launch(stub, grid, block, &function),
                 STREAM_DRIVER.LaunchKernelEx(&translated, function, arguments, NULL));
}
