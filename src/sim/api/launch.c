#include "sim/api/launch.h"

#include "sim/api/entry.h"
#include "sim/base/marks.h"
#include "sim/base/notes.h"
#include "sim/model/capture.h"
#include "sim/model/module.h"
#include "sim/model/touches.h"

#include <string.h>

static uint64_t block_threads(const CUlaunchConfig *config)
{
    return (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
}

static uint64_t grid_blocks(const CUlaunchConfig *config)
{
    return (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;
}

CUresult launch_check(const CUlaunchConfig *config, CUfunction function)
{
    TRY(module_check_function(function));
    REQUIRE(config && config->gridDimX <= INT_MAX && config->gridDimY <= 65535 &&
            config->gridDimZ <= 65535 && grid_blocks(config));
    REQUIRE(config->blockDimX <= 1024 && config->blockDimY <= 1024 && config->blockDimZ <= 64 &&
            block_threads(config) && block_threads(config) <= 1024);
    REQUIRE(config->sharedMemBytes <=
            (unsigned)function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES]);
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                              void **extra)
{
    CUstream stream;
    REQUIRE(config && !(kernelParams && extra));
    TRY(capture_find_for_work(config->hStream, &stream));
    TRY(launch_check(config, f));
    TRY(module_load_function(f, stream->context));
    note_launch();
    touches_note_launch(module_image_of(f), kernelParams, extra, stream->capture);
    if (stream->capture)
        return graph_add(capture_add_work(stream),
                         (struct graph_step){.type = CU_GRAPH_NODE_TYPE_KERNEL}, NULL);
    stream->context->slow_kernels += strcmp(f->name, SIM_SLOW_KERNEL) == 0;
    device_run(stream->context->device, 1);
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                            unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                            unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                            void **extra)
{
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  NULL,      0};
    return sim_cuLaunchKernelEx(&config, f, kernelParams, extra);
}

/* Registers are taken never to be the limit, since the code is not read. */
static int blocks_per_sm(uint64_t threads, uint64_t shared_bytes)
{
    const struct architecture *sm = device_architecture();
    uint64_t blocks = smaller(sm->sm_blocks, sm->sm_threads / round_up(larger(threads, 1), 32));
    return (int)smaller(blocks, (uint64_t)sm->sm_shared_kib * 1024 / larger(shared_bytes, 1));
}

CUresult sim_cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                       unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                       unsigned blockDimZ, unsigned sharedMemBytes,
                                       CUstream hStream, void **kernelParams)
{
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  NULL,      0};
    TRY(launch_check(&config, f));
    if (grid_blocks(&config) >
        (uint64_t)settings_get()->sm_count * blocks_per_sm(block_threads(&config), sharedMemBytes))
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    return sim_cuLaunchKernelEx(&config, f, kernelParams, NULL);
}

CUresult sim_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func,
                                                         int blockSize, size_t dynamicSMemSize)
{
    TRY(module_check_function(func));
    REQUIRE(blockSize > 0);
    return PUT(numBlocks, blockSize > 1024 ? 0 : blocks_per_sm(blockSize, dynamicSMemSize));
}

CUresult sim_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, CUfunction func,
                                                                  int blockSize,
                                                                  size_t dynamicSMemSize,
                                                                  unsigned flags)
{
    REQUIRE(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return sim_cuOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize,
                                                           dynamicSMemSize);
}

CUresult sim_cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                              CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                              size_t dynamicSMemSize, int blockSizeLimit)
{
    TRY(module_check_function(func));
    REQUIRE(minGridSize && blockSize && blockSizeLimit >= 0);
    int best_blocks = 0, best_size = 0;
    for (int size = blockSizeLimit ? (int)smaller(blockSizeLimit, 1024) : 1024; size > 0;
         size = (size - 1) / 32 * 32) {
        int blocks = blocks_per_sm(
            size, blockSizeToDynamicSMemSize ? blockSizeToDynamicSMemSize(size) : dynamicSMemSize);
        if (blocks * size > best_blocks * best_size) {
            best_blocks = blocks;
            best_size = size;
        }
    }
    *minGridSize = best_blocks * settings_get()->sm_count;
    return PUT(blockSize, best_size);
}

CUresult sim_cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    TRY(module_check_function(hfunc));
    REQUIRE(attrib < CU_FUNC_ATTRIBUTE_MAX);
    return PUT(pi, hfunc->attributes[attrib]);
}

CUresult sim_cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    TRY(module_check_function(hfunc));
    REQUIRE(attrib >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            attrib < CU_FUNC_ATTRIBUTE_MAX);
    REQUIRE(attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
            (value >= 0 && value <= device_architecture()->block_shared_kib * 1024));
    hfunc->attributes[attrib] = value;
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel,
                                  CUdevice dev)
{
    TRY(device_check(dev));
    return sim_cuFuncGetAttribute(pi, attrib, (CUfunction)kernel);
}

CUresult sim_cuKernelSetAttribute(CUfunction_attribute attrib, int val, CUkernel kernel,
                                  CUdevice dev)
{
    TRY(device_check(dev));
    return sim_cuFuncSetAttribute((CUfunction)kernel, attrib, val);
}
