/* Kernels that every model uses: sums, activations, the loss and the optimizer. */
#include "launch.cuh"

KERNEL void add_kernel(int64_t count, real *y, const real *x)
{
    FOR_EACH (i, count) {
        y[i] += x[i];
    }
}

void add_into(real *y, const real *x, int64_t count)
{
    LAUNCH(add_kernel, count, y, x);
}

KERNEL void repeat_row_kernel(int64_t count, real *y, const real *row, int64_t cols)
{
    FOR_EACH (i, count) {
        y[i] = row[i % cols];
    }
}

void repeat_row(real *y, const real *row, int64_t rows, int64_t cols)
{
    LAUNCH(repeat_row_kernel, rows * cols, y, row, cols);
}

/* `count` is a multiple of the row's length, so each round stays within one column. */
KERNEL void fold_rows_kernel(int64_t count, real *folded, const real *x, const real *weights,
                             int64_t total, bool add)
{
    FOR_EACH (i, count) {
        real sum = add ? folded[i] : 0;
        for (int64_t j = i; j < total; j += count)
            sum += weights ? x[j] * weights[j] : x[j];
        folded[i] = sum;
    }
}

void column_sums(real *sums, const real *x, const real *weights, real *partial, int64_t rows,
                 int64_t cols)
{
    int64_t parts = rows < COLUMN_PARTS ? rows : (int64_t)COLUMN_PARTS;
    LAUNCH(fold_rows_kernel, parts * cols, partial, x, weights, rows * cols, false);
    LAUNCH(fold_rows_kernel, cols, sums, partial, NULL, parts * cols, true);
}

KERNEL void relu_forward_kernel(int64_t count, real *y, const real *x)
{
    FOR_EACH (i, count) {
        y[i] = x[i] > 0 ? x[i] : 0;
    }
}

void relu_forward(real *y, const real *x, int64_t count)
{
    LAUNCH(relu_forward_kernel, count, y, x);
}

KERNEL void relu_backward_kernel(int64_t count, real *dx, const real *dy, const real *x)
{
    FOR_EACH (i, count) {
        dx[i] += x[i] > 0 ? dy[i] : 0;
    }
}

void relu_backward(real *dx, const real *dy, const real *x, int64_t count)
{
    LAUNCH(relu_backward_kernel, count, dx, dy, x);
}

HELPER real normal_cdf(real x)
{
    return (1 + erf(x * (real)M_SQRT1_2)) / 2;
}

HELPER real normal_density(real x)
{
    return exp(-x * x / 2) * (real)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

KERNEL void gelu_forward_kernel(int64_t count, real *y, const real *x)
{
    FOR_EACH (i, count) {
        y[i] = x[i] * normal_cdf(x[i]);
    }
}

void gelu_forward(real *y, const real *x, int64_t count)
{
    LAUNCH(gelu_forward_kernel, count, y, x);
}

KERNEL void gelu_backward_kernel(int64_t count, real *dx, const real *dy, const real *x)
{
    FOR_EACH (i, count) {
        dx[i] += dy[i] * (normal_cdf(x[i]) + x[i] * normal_density(x[i]));
    }
}

void gelu_backward(real *dx, const real *dy, const real *x, int64_t count)
{
    LAUNCH(gelu_backward_kernel, count, dx, dy, x);
}

KERNEL void cross_entropy_forward_kernel(int64_t rows, real *losses, const real *logits,
                                         const int32_t *labels, int64_t cols)
{
    FOR_EACH (r, rows) {
        const real *row = logits + r * cols;
        losses[r] = log_sum_exp(row, cols) - row[labels[r]];
    }
}

void cross_entropy_forward(real *losses, const real *logits, const int32_t *labels, int64_t rows,
                           int64_t cols)
{
    LAUNCH(cross_entropy_forward_kernel, rows, losses, logits, labels, cols);
}

KERNEL void cross_entropy_backward_kernel(int64_t count, real *dlogits, const real *losses,
                                          const real *logits, const int32_t *labels, int64_t rows,
                                          int64_t cols)
{
    FOR_EACH (i, count) {
        int64_t r = i / cols, labelled = r * cols + labels[r];
        real probability = exp(logits[i] - logits[labelled] - losses[r]);
        dlogits[i] += (i == labelled ? probability - 1 : probability) / (real)rows;
    }
}

void cross_entropy_backward(real *dlogits, const real *losses, const real *logits,
                            const int32_t *labels, int64_t rows, int64_t cols)
{
    LAUNCH(cross_entropy_backward_kernel, rows * cols, dlogits, losses, logits, labels, rows, cols);
}

#define ADAM_BETA1 0.9
#define ADAM_BETA2 0.999

KERNEL void adam_kernel(int64_t count, real *weights, real *mean, real *square,
                        const real *gradient, real rate, real mean_bias, real square_bias)
{
    FOR_EACH (i, count) {
        mean[i] += (real)(1 - ADAM_BETA1) * (gradient[i] - mean[i]);
        square[i] += (real)(1 - ADAM_BETA2) * (gradient[i] * gradient[i] - square[i]);
        weights[i] -= rate * (mean[i] / mean_bias) / (sqrt(square[i] / square_bias) + (real)1e-8);
    }
}

void adam_update(real *weights, real *mean, real *square, const real *gradient, int64_t count,
                 real rate, int64_t step)
{
    LAUNCH(adam_kernel, count, weights, mean, square, gradient, rate,
           (real)(1 - pow(ADAM_BETA1, (double)step)), (real)(1 - pow(ADAM_BETA2, (double)step)));
}
