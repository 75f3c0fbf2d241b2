/* Products of row-major matrices with 64-bit sizes, on a column-major GEMM with 32-bit ones. */
#pragma once

#include "device.h"

/* `count` matrices of `rows` x `cols` as they are stored, one after another. */
struct matrices {
    real *values;
    int64_t rows, cols;
    bool transposed;
};

/* c += scale * a b for each of `count` triples, each side transposed if it says so. */
void matmul_add(struct matrices c, struct matrices a, struct matrices b, int64_t count, real scale);

static inline struct matrices transposed(struct matrices x)
{
    x.transposed = !x.transposed;
    return x;
}
