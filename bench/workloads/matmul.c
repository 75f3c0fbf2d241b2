#include "matmul.h"

/* Work is cut so that no call sees more elements than this in one operand, where it can be. */
#ifndef MATMUL_MAX_ELEMENTS
#define MATMUL_MAX_ELEMENTS ((int64_t)1 << 30)
#endif
/* A grid's z dimension, which batched products run along, ends at 65,535. */
enum {
    MAX_COUNT = 32768
};

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* How many items of `size` elements one call may take. */
static int64_t share(int64_t size)
{
    return greatest(1, MATMUL_MAX_ELEMENTS / size);
}

static real *element(struct matrices x, int64_t index, int64_t row, int64_t col)
{
    return x.values + index * x.rows * x.cols +
           (x.transposed ? col * x.cols + row : row * x.cols + col);
}

static void add_to_untransposed(struct matrices c, struct matrices a, struct matrices b,
                                int64_t count, real scale)
{
    /* Only the stored rows grow with the batch: those of a and c, or else those of a and b. */
    int64_t depth = a.transposed ? a.rows : a.cols;
    int64_t row_step = a.transposed ? c.rows : share(greatest(a.cols, c.cols));
    int64_t depth_step = a.transposed ? share(greatest(a.cols, b.cols)) : depth;
    int64_t largest = greatest(c.rows * c.cols, greatest(a.rows * a.cols, b.rows * b.cols));
    int64_t count_step = least(MAX_COUNT, share(largest));

    for (int64_t index = 0; index < count; index += count_step)
        for (int64_t row = 0; row < c.rows; row += row_step)
            for (int64_t inner = 0; inner < depth; inner += depth_step)
                /* Read column-major, each matrix is its own transpose, and c' = b' a'. */
                device_gemm(&(struct gemm){
                    .m = (int)c.cols,
                    .n = (int)least(row_step, c.rows - row),
                    .k = (int)least(depth_step, depth - inner),
                    .count = (int)least(count_step, count - index),
                    .alpha = scale,
                    .beta = 1,
                    .a = element(b, index, inner, 0),
                    .transpose_a = b.transposed,
                    .lda = (int)b.cols,
                    .stride_a = b.rows * b.cols,
                    .b = element(a, index, row, inner),
                    .transpose_b = a.transposed,
                    .ldb = (int)a.cols,
                    .stride_b = a.rows * a.cols,
                    .c = element(c, index, row, 0),
                    .ldc = (int)c.cols,
                    .stride_c = c.rows * c.cols,
                });
}

void matmul_add(struct matrices c, struct matrices a, struct matrices b, int64_t count, real scale)
{
    if (c.transposed)
        add_to_untransposed(transposed(c), transposed(b), transposed(a), count, scale);
    else
        add_to_untransposed(c, a, b, count, scale);
}
