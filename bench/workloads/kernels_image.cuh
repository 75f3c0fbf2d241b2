/* The conv net's kernels. A convolution is `patches` followed by a matrix product. */
#include "image.cuh"

static struct image_shape patches_shape(struct image_shape shape)
{
    shape.channels *= 9;
    return shape;
}

static struct image_shape pooled_shape(struct image_shape shape, int64_t window)
{
    shape.size /= window;
    return shape;
}

KERNEL void patches_forward_kernel(int64_t count, real *y, const real *x, struct image_shape in,
                                   struct image_shape out)
{
    FOR_EACH (i, count) {
        struct pixel p = pixel_at(out, i);
        int64_t tap = p.channel / in.channels;
        int64_t from = pixel_index(in, p.sample, p.row + tap / 3 - 1, p.col + tap % 3 - 1,
                                   p.channel % in.channels);
        y[i] = from < 0 ? 0 : x[from];
    }
}

void patches_forward(real *y, const real *x, struct image_shape in)
{
    struct image_shape out = patches_shape(in);
    LAUNCH(patches_forward_kernel, image_elements(out), y, x, in, out);
}

KERNEL void patches_backward_kernel(int64_t count, real *dx, const real *dy, struct image_shape in,
                                    struct image_shape out)
{
    FOR_EACH (i, count) {
        struct pixel p = pixel_at(in, i);
        real sum = 0;
        for (int64_t tap = 0; tap < 9; tap++) {
            int64_t to = pixel_index(out, p.sample, p.row - tap / 3 + 1, p.col - tap % 3 + 1,
                                     tap * in.channels + p.channel);
            sum += to < 0 ? 0 : dy[to];
        }
        dx[i] += sum;
    }
}

void patches_backward(real *dx, const real *dy, struct image_shape in)
{
    LAUNCH(patches_backward_kernel, image_elements(in), dx, dy, in, patches_shape(in));
}

KERNEL void pool_forward_kernel(int64_t count, real *y, const real *x, struct image_shape in,
                                struct image_shape out, int64_t window)
{
    FOR_EACH (i, count) {
        struct pixel p = pixel_at(out, i);
        real sum = 0;
        for (int64_t row = p.row * window; row < (p.row + 1) * window; row++)
            for (int64_t col = p.col * window; col < (p.col + 1) * window; col++)
                sum += x[pixel_index(in, p.sample, row, col, p.channel)];
        y[i] = sum / (real)(window * window);
    }
}

void average_pool_forward(real *y, const real *x, struct image_shape in, int64_t window)
{
    struct image_shape out = pooled_shape(in, window);
    LAUNCH(pool_forward_kernel, image_elements(out), y, x, in, out, window);
}

KERNEL void pool_backward_kernel(int64_t count, real *dx, const real *dy, struct image_shape in,
                                 struct image_shape out, int64_t window)
{
    FOR_EACH (i, count) {
        struct pixel p = pixel_at(in, i);
        int64_t to = pixel_index(out, p.sample, p.row / window, p.col / window, p.channel);
        dx[i] += dy[to] / (real)(window * window);
    }
}

void average_pool_backward(real *dx, const real *dy, struct image_shape in, int64_t window)
{
    LAUNCH(pool_backward_kernel, image_elements(in), dx, dy, in, pooled_shape(in, window), window);
}
