/* A network as a list of tensors, each made from earlier ones, and the training step over it. */
#pragma once

#include "kernels.h"

struct graph;

struct tensor {
    int64_t rows, cols;
    real *values, *gradient;
    real *adam_mean, *adam_square; /* parameters only */

    /* How it is made. Inputs and parameters have neither function. */
    void (*forward)(const struct tensor *self);
    void (*backward)(const struct tensor *self);
    const struct tensor *x, *other, *weights, *bias;
    union {
        const int32_t *ids;
        real *row_scales;
        struct {
            int64_t outer, inner, width;
        } axes;
        struct {
            int64_t count;
            bool transpose;
            real scale;
        } product;
        struct {
            struct image_shape in;
            int64_t window;
        } image;
    };

    struct graph *graph;
    struct tensor *earlier, *later;
};

struct graph {
    struct tensor *first, *last; /* the last holds the logits */
    uint64_t parameter_seed;

    /* The batch, which the model draws anew for each step. */
    struct tensor *input;
    int32_t *tokens, *positions, *labels;

    real *losses, *loss_sum;
    real *partial_sums; /* scratch for column_sums */
};

static inline int64_t tensor_count(const struct tensor *tensor)
{
    return tensor->rows * tensor->cols;
}

/* Appends a tensor like `recipe`, and allocates its values and gradient. */
struct tensor *graph_add(struct graph *graph, struct tensor recipe);
/* Appends a tensor that is trained, with values drawn uniformly around `centre`. */
struct tensor *graph_parameter(struct graph *graph, int64_t rows, int64_t cols, real centre,
                               real radius);
/* Call it once, after the logits have been added. */
void graph_finish(struct graph *graph);
/* Frees the host's part; device_close frees the rest. */
void graph_free(struct graph *graph);

/* Returns the mean cross entropy of the logits against the labels. */
real graph_forward(const struct graph *graph);
void graph_backward(const struct graph *graph);
void graph_update(const struct graph *graph, real rate, int64_t step);
