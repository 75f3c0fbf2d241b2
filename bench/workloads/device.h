/* What the workloads need from a GPU. A call that fails says why and ends the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The gradient tests compute in double, where finite differences are sharp. */
#ifndef REAL
#define REAL float
#endif
typedef REAL real;

void device_open(void);
/* Frees every allocation. */
void device_close(void);

void *device_alloc(int64_t count, size_t size);
void device_zero(real *values, int64_t count);
void device_wait(void);
/* Waits for all earlier work too. */
real device_read(const real *value);
void device_check_launch(const char *kernel);

/* C = alpha op(A) op(B) + beta C, `count` times, with cuBLAS's column-major arguments. */
struct gemm {
    bool transpose_a, transpose_b;
    int m, n, k, lda, ldb, ldc, count;
    int64_t stride_a, stride_b, stride_c;
    real alpha, beta;
    const real *a, *b;
    real *c;
};

void device_gemm(const struct gemm *call);
