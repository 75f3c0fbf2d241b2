/* The transformer's kernels: embeddings, normalization and attention. */
#include "launch.cuh"

KERNEL void embed_forward_kernel(int64_t count, real *y, const real *table, const int32_t *ids,
                                 int64_t cols)
{
    FOR_EACH (i, count) {
        y[i] = table[ids[i / cols] * cols + i % cols];
    }
}

void embed_forward(real *y, const real *table, const int32_t *ids, int64_t rows, int64_t cols)
{
    LAUNCH(embed_forward_kernel, rows * cols, y, table, ids, cols);
}

KERNEL void embed_backward_kernel(int64_t count, real *dtable, const real *dy, const int32_t *ids,
                                  int64_t cols)
{
    FOR_EACH (i, count) {
        ATOMIC_ADD(&dtable[ids[i / cols] * cols + i % cols], dy[i]);
    }
}

void embed_backward(real *dtable, const real *dy, const int32_t *ids, int64_t rows, int64_t cols)
{
    LAUNCH(embed_backward_kernel, rows * cols, dtable, dy, ids, cols);
}

KERNEL void normalize_forward_kernel(int64_t rows, real *y, real *scales, const real *x,
                                     int64_t cols)
{
    FOR_EACH (r, rows) {
        int64_t first = r * cols, end = first + cols;
        real mean = 0, variance = 0;
        for (int64_t i = first; i < end; i++)
            mean += x[i];
        mean /= (real)cols;
        for (int64_t i = first; i < end; i++)
            variance += (x[i] - mean) * (x[i] - mean);
        real scale = 1 / sqrt(variance / (real)cols + (real)1e-5);
        for (int64_t i = first; i < end; i++)
            y[i] = (x[i] - mean) * scale;
        scales[r] = scale;
    }
}

void normalize_forward(real *y, real *scales, const real *x, int64_t rows, int64_t cols)
{
    LAUNCH(normalize_forward_kernel, rows, y, scales, x, cols);
}

KERNEL void normalize_backward_kernel(int64_t rows, real *dx, const real *dy, const real *y,
                                      const real *scales, int64_t cols)
{
    FOR_EACH (r, rows) {
        int64_t first = r * cols, end = first + cols;
        real sum = 0, dot = 0;
        for (int64_t i = first; i < end; i++) {
            sum += dy[i];
            dot += dy[i] * y[i];
        }
        for (int64_t i = first; i < end; i++)
            dx[i] += scales[r] * (dy[i] - (sum + y[i] * dot) / (real)cols);
    }
}

void normalize_backward(real *dx, const real *dy, const real *y, const real *scales, int64_t rows,
                        int64_t cols)
{
    LAUNCH(normalize_backward_kernel, rows, dx, dy, y, scales, cols);
}

KERNEL void scaled_columns_kernel(int64_t count, real *y, const real *x, const real *gains,
                                  int64_t cols)
{
    FOR_EACH (i, count) {
        y[i] += x[i] * gains[i % cols];
    }
}

void add_scaled_columns(real *y, const real *x, const real *gains, int64_t rows, int64_t cols)
{
    LAUNCH(scaled_columns_kernel, rows * cols, y, x, gains, cols);
}

KERNEL void swapped_axes_kernel(int64_t count, real *y, const real *x, int64_t outer, int64_t inner,
                                int64_t width)
{
    FOR_EACH (i, count) {
        int64_t row = i / width;
        int64_t in = row % inner, out = row / inner % outer, sample = row / inner / outer;
        y[((sample * inner + in) * outer + out) * width + i % width] += x[i];
    }
}

void add_swapped_axes(real *y, const real *x, int64_t count, int64_t outer, int64_t inner,
                      int64_t width)
{
    LAUNCH(swapped_axes_kernel, count, y, x, outer, inner, width);
}

KERNEL void causal_softmax_forward_kernel(int64_t rows, real *y, const real *x, int64_t length)
{
    FOR_EACH (r, rows) {
        int64_t first = r * length, seen = r % length + 1;
        real shift = log_sum_exp(x + first, seen);
        for (int64_t c = 0; c < length; c++)
            y[first + c] = c < seen ? exp(x[first + c] - shift) : 0;
    }
}

void causal_softmax_forward(real *y, const real *x, int64_t rows, int64_t length)
{
    LAUNCH(causal_softmax_forward_kernel, rows, y, x, length);
}

KERNEL void causal_softmax_backward_kernel(int64_t rows, real *dx, const real *dy, const real *y,
                                           int64_t length)
{
    FOR_EACH (r, rows) {
        int64_t first = r * length, end = first + r % length + 1;
        real dot = 0;
        for (int64_t i = first; i < end; i++)
            dot += dy[i] * y[i];
        for (int64_t i = first; i < end; i++)
            dx[i] += y[i] * (dy[i] - dot);
    }
}

void causal_softmax_backward(real *dx, const real *dy, const real *y, int64_t rows, int64_t length)
{
    LAUNCH(causal_softmax_backward_kernel, rows, dx, dy, y, length);
}
