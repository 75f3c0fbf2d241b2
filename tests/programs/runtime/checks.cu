/* Checks documented behaviour of the CUDA runtime and cuBLAS: `runtime_checks NAME` runs one group.
 */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(actual, expected) \
    expect(__LINE__, #actual, (long long)(actual), (long long)(expected))

static void expect(int line, const char *what, long long actual, long long expected)
{
    if (actual == expected)
        return;
    fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, what, actual, expected);
    exit(1);
}

__global__ void nothing()
{
}

static void last_error()
{
    void *pointer = &pointer;
    EXPECT(cudaMalloc(&pointer, 0), cudaSuccess);
    EXPECT(pointer == NULL, true);
    EXPECT(cudaMalloc(&pointer, (size_t)1 << 42), cudaErrorMemoryAllocation);
    EXPECT(cudaMalloc(&pointer, 256), cudaSuccess);
    EXPECT(cudaPeekAtLastError(), cudaErrorMemoryAllocation);
    EXPECT(cudaGetLastError(), cudaErrorMemoryAllocation);
    EXPECT(cudaGetLastError(), cudaSuccess);
    EXPECT(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"), 0);
    EXPECT(cudaFree(pointer), cudaSuccess);
    EXPECT(cudaFree(pointer), cudaErrorInvalidValue);
    EXPECT(cudaSetDevice(1000), cudaErrorInvalidDevice);
}

static void launches()
{
    const dim3 bad[][2] = {
        {0, 1}, {1, 0}, {1, 1025}, {1, {32, 33}}, {1, {1, 1, 65}}, {{1, 65536}, 1}, {1u << 31, 1},
    };
    for (const dim3 *shape : bad) {
        nothing<<<shape[0], shape[1]>>>();
        cudaError_t error = cudaGetLastError();
        EXPECT(error == cudaErrorInvalidConfiguration || error == cudaErrorInvalidValue, true);
    }
    nothing<<<1, 1, 1 << 20>>>();
    EXPECT(cudaGetLastError(), cudaErrorInvalidValue);
    nothing<<<dim3(2, 65535), dim3(32, 32)>>>();
    EXPECT(cudaGetLastError(), cudaSuccess);
    EXPECT(cudaDeviceSynchronize(), cudaSuccess);
}

static void properties()
{
    cudaDeviceProp all;
    EXPECT(cudaGetDeviceProperties(&all, 0), cudaSuccess);
    size_t free_bytes, total_bytes;
    EXPECT(cudaMemGetInfo(&free_bytes, &total_bytes), cudaSuccess);
    EXPECT(all.totalGlobalMem, total_bytes);

    /* Fields from one end of the structure to the other: a slip in its layout moves them. */
    const long long fields[][2] = {
        {all.maxGridSize[2], cudaDevAttrMaxGridDimZ},
        {all.major, cudaDevAttrComputeCapabilityMajor},
        {all.multiProcessorCount, cudaDevAttrMultiProcessorCount},
        {all.l2CacheSize, cudaDevAttrL2CacheSize},
        {all.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor},
        {(long long)all.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin},
        {all.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor},
        {all.memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported},
    };
    for (const long long *field : fields) {
        int value;
        EXPECT(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)field[1], 0), cudaSuccess);
        EXPECT(value > 0, true);
        EXPECT(field[0], value);
    }
}

static void reset()
{
    void *pointer;
    cudaPointerAttributes attributes;
    EXPECT(cudaMalloc(&pointer, 1 << 26), cudaSuccess);
    EXPECT(cudaPointerGetAttributes(&attributes, pointer), cudaSuccess);
    EXPECT(attributes.type, cudaMemoryTypeDevice);
    EXPECT(cudaDeviceReset(), cudaSuccess);
    EXPECT(cudaPointerGetAttributes(&attributes, pointer), cudaSuccess);
    EXPECT(attributes.type, cudaMemoryTypeUnregistered);
    EXPECT(cudaMalloc(&pointer, 1 << 26), cudaSuccess);
    nothing<<<1, 1>>>();
    EXPECT(cudaGetLastError(), cudaSuccess);
}

static void products()
{
    const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    const cublasStatus_t good = CUBLAS_STATUS_SUCCESS, bad = CUBLAS_STATUS_INVALID_VALUE;
    const float one = 1;
    float *a;
    cublasHandle_t handle;
    EXPECT(cublasCreate(&handle), good);
    EXPECT(cudaMalloc(&a, 1 << 20), cudaSuccess);
    float *b = a + 1024, *c = b + 1024;
    EXPECT(cublasSgemm(handle, N, N, 4, 6, 8, &one, a, 4, b, 8, &one, c, 4), good);
    EXPECT(cublasSgemm(handle, T, T, 4, 6, 8, &one, a, 8, b, 6, &one, c, 4), good);
    EXPECT(cublasSgemm(handle, T, N, 4, 6, 8, &one, a, 4, b, 8, &one, c, 4), bad);
    EXPECT(cublasSgemm(handle, N, N, 4, 6, 8, &one, a, 4, b, 6, &one, c, 4), bad);
    EXPECT(cublasSgemm(handle, N, N, -1, 6, 8, &one, a, 4, b, 8, &one, c, 4), bad);
    EXPECT(cublasSgemm_64(handle, N, N, 4, 6, 8, &one, a, 4, b, 8, &one, c, 3), bad);
    EXPECT(cublasSgemmStridedBatched(handle, N, N, 4, 6, 8, &one, a, 4, 32, b, 8, 48, &one, c, 4,
                                     24, 2),
           good);
    EXPECT(cublasSgemmStridedBatched(handle, N, N, 4, 6, 8, &one, a, 4, 32, b, 8, 48, &one, c, 4,
                                     24, -1),
           bad);
    EXPECT(cublasDestroy(handle), good);
}

static void not_modelled()
{
    cudaChannelFormatDesc format;
    for (int i = 0; i < 2; i++)
        EXPECT(cudaGetChannelDesc(&format, NULL), cudaErrorNotSupported);
    EXPECT(cudaGetLastError(), cudaErrorNotSupported);
}

int main(int argc, char **argv)
{
#define GROUP(name)                           \
    if (argc == 2 && !strcmp(argv[1], #name)) \
        return name(), 0;
    GROUP(last_error)
    GROUP(launches)
    GROUP(properties)
    GROUP(reset)
    GROUP(products)
    GROUP(not_modelled)
    return 2;
}
