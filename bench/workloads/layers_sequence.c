/* The transformer's layers. */
#include "layers.h"
#include "matmul.h"

#include <math.h>

static void run_embedding(const struct tensor *y)
{
    embed_forward(y->values, y->weights->values, y->ids, y->rows, y->cols);
}

static void derive_embedding(const struct tensor *y)
{
    embed_backward(y->weights->gradient, y->gradient, y->ids, y->rows, y->cols);
}

struct tensor *layer_embedding(struct graph *graph, const int32_t *ids, int64_t rows,
                               int64_t choices, int64_t cols)
{
    struct tensor y = {.rows = rows, .cols = cols, .ids = ids};
    y.forward = run_embedding;
    y.backward = derive_embedding;
    y.weights = graph_parameter(graph, choices, cols, 0, 1);
    return graph_add(graph, y);
}

static void run_normalize(const struct tensor *y)
{
    normalize_forward(y->values, y->row_scales, y->x->values, y->rows, y->cols);
}

static void derive_normalize(const struct tensor *y)
{
    normalize_backward(y->x->gradient, y->gradient, y->values, y->row_scales, y->rows, y->cols);
}

static void run_gain(const struct tensor *y)
{
    repeat_row(y->values, y->bias->values, y->rows, y->cols);
    add_scaled_columns(y->values, y->x->values, y->weights->values, y->rows, y->cols);
}

static void derive_gain(const struct tensor *y)
{
    real *partial = y->graph->partial_sums;
    add_scaled_columns(y->x->gradient, y->gradient, y->weights->values, y->rows, y->cols);
    column_sums(y->weights->gradient, y->gradient, y->x->values, partial, y->rows, y->cols);
    column_sums(y->bias->gradient, y->gradient, NULL, partial, y->rows, y->cols);
}

struct tensor *layer_norm(const struct tensor *x)
{
    struct tensor normal = layer_like(x, run_normalize, derive_normalize);
    normal.row_scales = device_alloc(x->rows, sizeof(real));
    struct tensor y = layer_like(graph_add(x->graph, normal), run_gain, derive_gain);
    y.weights = graph_parameter(x->graph, 1, x->cols, 1, (real)0.01);
    y.bias = graph_parameter(x->graph, 1, x->cols, 0, (real)0.01);
    return graph_add(x->graph, y);
}

static void run_swap(const struct tensor *y)
{
    device_zero(y->values, tensor_count(y));
    add_swapped_axes(y->values, y->x->values, tensor_count(y), y->axes.outer, y->axes.inner,
                     y->axes.width);
}

static void derive_swap(const struct tensor *y)
{
    add_swapped_axes(y->x->gradient, y->gradient, tensor_count(y), y->axes.inner, y->axes.outer,
                     y->axes.width);
}

/* [batch][outer][inner][width] becomes [batch][inner][outer][width], in rows of `cols`. */
static struct tensor *swap_axes(const struct tensor *x, int64_t outer, int64_t inner, int64_t width,
                                int64_t cols)
{
    struct tensor y = layer_like(x, run_swap, derive_swap);
    y.rows = tensor_count(x) / cols;
    y.cols = cols;
    y.axes.outer = outer;
    y.axes.inner = inner;
    y.axes.width = width;
    return graph_add(x->graph, y);
}

/* `values`, which have the shape of `operand`, as the matrices that the product y uses. */
static struct matrices stack(const struct tensor *y, const struct tensor *operand, real *values)
{
    return (struct matrices){values, operand->rows / y->product.count, operand->cols,
                             operand == y->other && y->product.transpose};
}

static void run_product(const struct tensor *y)
{
    device_zero(y->values, tensor_count(y));
    matmul_add(stack(y, y, y->values), stack(y, y->x, y->x->values),
               stack(y, y->other, y->other->values), y->product.count, y->product.scale);
}

static void derive_product(const struct tensor *y)
{
    const struct tensor *a = y->x, *b = y->other;
    struct matrices dy = stack(y, y, y->gradient);
    matmul_add(stack(y, a, a->gradient), dy, transposed(stack(y, b, b->values)), y->product.count,
               y->product.scale);
    matmul_add(stack(y, b, b->gradient), transposed(stack(y, a, a->values)), dy, y->product.count,
               y->product.scale);
}

/* scale * a b, or scale * a b', for each `length` rows of both. */
static struct tensor *product(const struct tensor *a, const struct tensor *b, int64_t length,
                              bool transpose, real scale)
{
    struct tensor y = layer_like(a, run_product, derive_product);
    y.cols = transpose ? length : b->cols;
    y.other = b;
    y.product.count = a->rows / length;
    y.product.transpose = transpose;
    y.product.scale = scale;
    return graph_add(a->graph, y);
}

static void run_softmax(const struct tensor *y)
{
    causal_softmax_forward(y->values, y->x->values, y->rows, y->cols);
}

static void derive_softmax(const struct tensor *y)
{
    causal_softmax_backward(y->x->gradient, y->gradient, y->values, y->rows, y->cols);
}

struct tensor *layer_causal_attention(const struct tensor *x, int64_t length, int64_t heads)
{
    int64_t width = x->cols / heads;
    struct tensor *queries = swap_axes(layer_linear(x, x->cols), length, heads, width, width);
    struct tensor *keys = swap_axes(layer_linear(x, x->cols), length, heads, width, width);
    struct tensor *values = swap_axes(layer_linear(x, x->cols), length, heads, width, width);
    struct tensor *scores = product(queries, keys, length, true, (real)(1 / sqrt((double)width)));
    struct tensor *shares = graph_add(x->graph, layer_like(scores, run_softmax, derive_softmax));
    struct tensor *mixed = product(shares, values, length, false, 1);
    return layer_linear(swap_axes(mixed, heads, length, width, x->cols), x->cols);
}
