/* The conv net's layers. */
#include "layers.h"

static struct image_shape shape_of(const struct tensor *x, int64_t size)
{
    return (struct image_shape){x->rows / (size * size), size, x->cols};
}

static void run_patches(const struct tensor *y)
{
    patches_forward(y->values, y->x->values, y->image.in);
}

static void derive_patches(const struct tensor *y)
{
    patches_backward(y->x->gradient, y->gradient, y->image.in);
}

struct tensor *layer_conv3x3(const struct tensor *x, int64_t size, int64_t channels)
{
    struct tensor patches = layer_like(x, run_patches, derive_patches);
    patches.cols *= 9;
    patches.image.in = shape_of(x, size);
    return layer_linear(graph_add(x->graph, patches), channels);
}

static void run_pool(const struct tensor *y)
{
    average_pool_forward(y->values, y->x->values, y->image.in, y->image.window);
}

static void derive_pool(const struct tensor *y)
{
    average_pool_backward(y->x->gradient, y->gradient, y->image.in, y->image.window);
}

struct tensor *layer_average_pool(const struct tensor *x, int64_t size, int64_t window)
{
    struct tensor y = layer_like(x, run_pool, derive_pool);
    y.rows /= window * window;
    y.image.in = shape_of(x, size);
    y.image.window = window;
    return graph_add(x->graph, y);
}
