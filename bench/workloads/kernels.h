/* The kernels' launchers. Matrices are row-major, and a gradient (dx) is always added to. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "device.h"

/* Rows of `partial` scratch that column_sums needs. */
enum {
    COLUMN_PARTS = 1024
};

/* Images are [batch][size][size][channels]. */
struct image_shape {
    int64_t batch, size, channels;
};

/* kernels_dense.cuh */
void add_into(real *y, const real *x, int64_t count);
void repeat_row(real *y, const real *row, int64_t rows, int64_t cols);
/* sums[c] += the sum over r of x[r][c], each times weights[r][c] unless that is NULL. */
void column_sums(real *sums, const real *x, const real *weights, real *partial, int64_t rows,
                 int64_t cols);
void relu_forward(real *y, const real *x, int64_t count);
void relu_backward(real *dx, const real *dy, const real *x, int64_t count);
void gelu_forward(real *y, const real *x, int64_t count);
void gelu_backward(real *dx, const real *dy, const real *x, int64_t count);
void cross_entropy_forward(real *losses, const real *logits, const int32_t *labels, int64_t rows,
                           int64_t cols);
/* The gradient of the mean of `losses`. */
void cross_entropy_backward(real *dlogits, const real *losses, const real *logits,
                            const int32_t *labels, int64_t rows, int64_t cols);
/* `step` counts from 1. */
void adam_update(real *weights, real *mean, real *square, const real *gradient, int64_t count,
                 real rate, int64_t step);

/* kernels_sequence.cuh */
void embed_forward(real *y, const real *table, const int32_t *ids, int64_t rows, int64_t cols);
void embed_backward(real *dtable, const real *dy, const int32_t *ids, int64_t rows, int64_t cols);
/* Gives each row mean 0 and variance 1, and keeps 1 / deviation in `scales`. */
void normalize_forward(real *y, real *scales, const real *x, int64_t rows, int64_t cols);
void normalize_backward(real *dx, const real *dy, const real *y, const real *scales, int64_t rows,
                        int64_t cols);
/* y[r][c] += x[r][c] * gains[c] */
void add_scaled_columns(real *y, const real *x, const real *gains, int64_t rows, int64_t cols);
/* y[..][inner][outer][width] += x[..][outer][inner][width], for `count` elements in all. */
void add_swapped_axes(real *y, const real *x, int64_t count, int64_t outer, int64_t inner,
                      int64_t width);
/* Row r is position r % length, and sees the columns up to its own. */
void causal_softmax_forward(real *y, const real *x, int64_t rows, int64_t length);
void causal_softmax_backward(real *dx, const real *dy, const real *y, int64_t rows, int64_t length);

/* kernels_image.cuh. `in` is the shape of x. */
/* Each pixel becomes its 3 x 3 neighbourhood, with zeros beyond the border. */
void patches_forward(real *y, const real *x, struct image_shape in);
void patches_backward(real *dx, const real *dy, struct image_shape in);
void average_pool_forward(real *y, const real *x, struct image_shape in, int64_t window);
void average_pool_backward(real *dx, const real *dy, struct image_shape in, int64_t window);

/* kernels_data.cuh. The same seed gives the same values on every device. */
void fill_uniform(real *x, int64_t count, real centre, real radius, uint64_t seed);
void draw_labels(int32_t *labels, int64_t count, int64_t classes, uint64_t seed);
/* Noisy copies of one fixed point for each class. */
void draw_points(real *x, const int32_t *labels, int64_t rows, int64_t cols, uint64_t seed);
/* Noisy stripes whose colour and direction depend on the class. */
void draw_images(real *x, const int32_t *labels, struct image_shape shape, uint64_t seed);
/* Sequences that count upward in steps of their own, which only attention can discover. */
void draw_sequences(int32_t *tokens, int32_t *next_tokens, int32_t *positions, int64_t rows,
                    int64_t length, int64_t vocabulary, uint64_t seed);

#ifdef __cplusplus
}
#endif
