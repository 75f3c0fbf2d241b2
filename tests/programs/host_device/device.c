/* The workloads' device on the host, so that their arithmetic can be checked without a GPU. */
#include "../../../bench/workloads/device.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

bool host_runs_backwards;

static void *allocations[4096];
static size_t allocation_count;

void device_open(void)
{
}

void device_wait(void)
{
}

void device_close(void)
{
    while (allocation_count)
        free(allocations[--allocation_count]);
}

void *device_alloc(int64_t count, size_t size)
{
    void *memory = reallocarray(NULL, (size_t)count, size);
    if (!memory || allocation_count == sizeof allocations / sizeof *allocations)
        errx(EXIT_FAILURE, "this model is too large for the host");
    /* cudaMalloc clears nothing either. These bytes are NaN, so reading them spoils the loss. */
    memset(memory, 0xff, (size_t)count * size);
    return allocations[allocation_count++] = memory;
}

void device_zero(real *values, int64_t count)
{
    memset(values, 0, (size_t)count * sizeof *values);
}

real device_read(const real *value)
{
    return *value;
}

static real element(const real *matrix, int leading, bool transpose, int64_t row, int64_t col)
{
    return transpose ? matrix[col + row * leading] : matrix[row + col * leading];
}

/* As cuBLAS defines it: op(A) is m x k, op(B) is k x n, and C is m x n. */
void device_gemm(const struct gemm *call)
{
    if (call->m < 1 || call->n < 1 || call->k < 1 || call->count < 1 ||
        call->lda < (call->transpose_a ? call->k : call->m) ||
        call->ldb < (call->transpose_b ? call->n : call->k) || call->ldc < call->m)
        errx(EXIT_FAILURE, "gemm: an empty product, or a leading dimension that is too small");

    for (int64_t index = 0; index < call->count; index++) {
        const real *a = call->a + index * call->stride_a, *b = call->b + index * call->stride_b;
        for (int64_t col = 0; col < call->n; col++)
            for (int64_t row = 0; row < call->m; row++) {
                real sum = 0;
                for (int64_t inner = 0; inner < call->k; inner++)
                    sum += element(a, call->lda, call->transpose_a, row, inner) *
                           element(b, call->ldb, call->transpose_b, inner, col);
                real *c = call->c + index * call->stride_c + row + col * call->ldc;
                *c = call->alpha * sum + (call->beta == 0 ? 0 : call->beta * *c);
            }
    }
}
