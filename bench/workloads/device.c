#include "device.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <err.h>
#include <stdlib.h>

static cublasHandle_t cublas;
static void **allocations;
static size_t allocation_count;

/* Goes on after an error, since it also runs when the device has already failed. */
static bool release_all(void)
{
    bool ok = true;
    while (allocation_count)
        ok &= cudaFree(allocations[--allocation_count]) == cudaSuccess;
    free(allocations);
    allocations = NULL;
    if (cublas)
        ok &= cublasDestroy(cublas) == CUBLAS_STATUS_SUCCESS;
    cublas = NULL;
    return ok;
}

static _Noreturn void fail(const char *call, const char *reason)
{
    warnx("%s: %s", call, reason);
    release_all();
    exit(EXIT_FAILURE);
}

static void check_cuda(const char *call, cudaError_t status)
{
    if (status == cudaErrorMemoryAllocation)
        fail(call, "CUDA out of memory");
    if (status != cudaSuccess)
        fail(call, cudaGetErrorString(status));
}

static void check_cublas(const char *call, cublasStatus_t status)
{
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        fail(call, "CUDA out of memory");
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(call, cublasGetStatusString(status));
}

void device_open(void)
{
    /* This creates the context. Left to cuBLAS, every cause of failure reads "not initialized". */
    check_cuda("starting CUDA", cudaDeviceSynchronize());
    check_cublas("cublasCreate", cublasCreate(&cublas));
    check_cublas("cublasSetMathMode", cublasSetMathMode(cublas, CUBLAS_TF32_TENSOR_OP_MATH));
}

void device_wait(void)
{
    check_cuda("cudaDeviceSynchronize", cudaDeviceSynchronize());
}

void device_close(void)
{
    device_wait();
    if (!release_all())
        errx(EXIT_FAILURE, "could not release the GPU's memory");
}

void *device_alloc(int64_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        check_cuda("cudaMalloc", cudaErrorMemoryAllocation);
    void **longer = reallocarray(allocations, allocation_count + 1, sizeof *allocations);
    if (!longer)
        fail("reallocarray", "the host has no memory left");
    allocations = longer;
    check_cuda("cudaMalloc", cudaMalloc(&allocations[allocation_count], bytes));
    return allocations[allocation_count++];
}

void device_zero(real *values, int64_t count)
{
    check_cuda("cudaMemset", cudaMemset(values, 0, (size_t)count * sizeof *values));
}

real device_read(const real *value)
{
    real copy = 0;
    check_cuda("cudaMemcpy", cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDeviceToHost));
    return copy;
}

void device_check_launch(const char *kernel)
{
    check_cuda(kernel, cudaGetLastError());
}

void device_gemm(const struct gemm *call)
{
    cublasOperation_t op_a = call->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t op_b = call->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    if (call->count == 1)
        check_cublas("cublasSgemm", cublasSgemm(cublas, op_a, op_b, call->m, call->n, call->k,
                                                &call->alpha, call->a, call->lda, call->b,
                                                call->ldb, &call->beta, call->c, call->ldc));
    else
        check_cublas("cublasSgemmStridedBatched",
                     cublasSgemmStridedBatched(cublas, op_a, op_b, call->m, call->n, call->k,
                                               &call->alpha, call->a, call->lda, call->stride_a,
                                               call->b, call->ldb, call->stride_b, &call->beta,
                                               call->c, call->ldc, call->stride_c, call->count));
}
