#include "layers.h"

#include "matmul.h"

#include <math.h>

static struct matrices values_of(const struct tensor *tensor)
{
    return (struct matrices){tensor->values, tensor->rows, tensor->cols, false};
}

static struct matrices gradient_of(const struct tensor *tensor)
{
    return (struct matrices){tensor->gradient, tensor->rows, tensor->cols, false};
}

static void run_linear(const struct tensor *y)
{
    repeat_row(y->values, y->bias->values, y->rows, y->cols);
    matmul_add(values_of(y), values_of(y->x), values_of(y->weights), 1, 1);
}

static void derive_linear(const struct tensor *y)
{
    matmul_add(gradient_of(y->x), gradient_of(y), transposed(values_of(y->weights)), 1, 1);
    matmul_add(gradient_of(y->weights), transposed(values_of(y->x)), gradient_of(y), 1, 1);
    column_sums(y->bias->gradient, y->gradient, NULL, y->graph->partial_sums, y->rows, y->cols);
}

struct tensor *layer_linear(const struct tensor *x, int64_t cols)
{
    struct tensor y = layer_like(x, run_linear, derive_linear);
    y.cols = cols;
    /* This radius keeps the variance of the input. */
    y.weights = graph_parameter(x->graph, x->cols, cols, 0, (real)sqrt(3.0 / (double)x->cols));
    y.bias = graph_parameter(x->graph, 1, cols, 0, (real)0.01);
    return graph_add(x->graph, y);
}

static void run_relu(const struct tensor *y)
{
    relu_forward(y->values, y->x->values, tensor_count(y));
}

static void derive_relu(const struct tensor *y)
{
    relu_backward(y->x->gradient, y->gradient, y->x->values, tensor_count(y));
}

struct tensor *layer_relu(const struct tensor *x)
{
    return graph_add(x->graph, layer_like(x, run_relu, derive_relu));
}

static void run_gelu(const struct tensor *y)
{
    gelu_forward(y->values, y->x->values, tensor_count(y));
}

static void derive_gelu(const struct tensor *y)
{
    gelu_backward(y->x->gradient, y->gradient, y->x->values, tensor_count(y));
}

struct tensor *layer_gelu(const struct tensor *x)
{
    return graph_add(x->graph, layer_like(x, run_gelu, derive_gelu));
}

static void run_add(const struct tensor *y)
{
    device_zero(y->values, tensor_count(y));
    add_into(y->values, y->x->values, tensor_count(y));
    add_into(y->values, y->other->values, tensor_count(y));
}

static void derive_add(const struct tensor *y)
{
    add_into(y->x->gradient, y->gradient, tensor_count(y));
    add_into(y->other->gradient, y->gradient, tensor_count(y));
}

struct tensor *layer_add(const struct tensor *x, const struct tensor *other)
{
    struct tensor y = layer_like(x, run_add, derive_add);
    y.other = other;
    return graph_add(x->graph, y);
}
