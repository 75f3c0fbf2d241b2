/* The layers that the models are made of. Each appends to its input's graph. */
#pragma once

#include "graph.h"

struct tensor *layer_linear(const struct tensor *x, int64_t cols);
struct tensor *layer_relu(const struct tensor *x);
struct tensor *layer_gelu(const struct tensor *x);
struct tensor *layer_add(const struct tensor *x, const struct tensor *other);

/* layers_sequence.c. A row is one position of one sequence. */
struct tensor *layer_embedding(struct graph *graph, const int32_t *ids, int64_t rows,
                               int64_t choices, int64_t cols);
struct tensor *layer_norm(const struct tensor *x);
struct tensor *layer_causal_attention(const struct tensor *x, int64_t length, int64_t heads);

/* layers_image.c. A row is one pixel, and `size` is the side of x's images. */
struct tensor *layer_conv3x3(const struct tensor *x, int64_t size, int64_t channels);
struct tensor *layer_average_pool(const struct tensor *x, int64_t size, int64_t window);

/* The recipe of a tensor that has x's shape and is made from it. */
static inline struct tensor layer_like(const struct tensor *x,
                                       void (*forward)(const struct tensor *),
                                       void (*backward)(const struct tensor *))
{
    return (struct tensor){
        .rows = x->rows, .cols = x->cols, .x = x, .forward = forward, .backward = backward};
}
