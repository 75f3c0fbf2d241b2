#include "graph.h"

#include <err.h>
#include <stdlib.h>

struct tensor *graph_add(struct graph *graph, struct tensor recipe)
{
    struct tensor *tensor = malloc(sizeof *tensor);
    if (!tensor)
        err(EXIT_FAILURE, "malloc");
    *tensor = recipe;
    tensor->graph = graph;
    tensor->earlier = graph->last;
    *(graph->last ? &graph->last->later : &graph->first) = tensor;
    graph->last = tensor;

    size_t row_bytes = (size_t)tensor->cols * sizeof(real);
    tensor->values = device_alloc(tensor->rows, row_bytes);
    tensor->gradient = device_alloc(tensor->rows, row_bytes);
    return tensor;
}

struct tensor *graph_parameter(struct graph *graph, int64_t rows, int64_t cols, real centre,
                               real radius)
{
    struct tensor *tensor = graph_add(graph, (struct tensor){.rows = rows, .cols = cols});
    int64_t count = tensor_count(tensor);
    tensor->adam_mean = device_alloc(count, sizeof(real));
    tensor->adam_square = device_alloc(count, sizeof(real));
    device_zero(tensor->adam_mean, count);
    device_zero(tensor->adam_square, count);
    /* Batches are seeded with their step, so these seeds start beyond any step. */
    fill_uniform(tensor->values, count, centre, radius, ++graph->parameter_seed << 40);
    return tensor;
}

void graph_finish(struct graph *graph)
{
    int64_t widest = 1;
    for (const struct tensor *tensor = graph->first; tensor; tensor = tensor->later)
        if (tensor->bias && tensor->cols > widest)
            widest = tensor->cols;
    graph->partial_sums = device_alloc(COLUMN_PARTS * widest, sizeof(real));
    graph->losses = device_alloc(graph->last->rows, sizeof(real));
    graph->loss_sum = device_alloc(1, sizeof(real));
}

void graph_free(struct graph *graph)
{
    for (struct tensor *tensor = graph->first, *later; tensor; tensor = later) {
        later = tensor->later;
        free(tensor);
    }
    *graph = (struct graph){0};
}

real graph_forward(const struct graph *graph)
{
    for (const struct tensor *tensor = graph->first; tensor; tensor = tensor->later)
        if (tensor->forward)
            tensor->forward(tensor);

    const struct tensor *logits = graph->last;
    cross_entropy_forward(graph->losses, logits->values, graph->labels, logits->rows, logits->cols);
    device_zero(graph->loss_sum, 1);
    column_sums(graph->loss_sum, graph->losses, NULL, graph->partial_sums, logits->rows, 1);
    return device_read(graph->loss_sum) / (real)logits->rows;
}

void graph_backward(const struct graph *graph)
{
    for (const struct tensor *tensor = graph->first; tensor; tensor = tensor->later)
        device_zero(tensor->gradient, tensor_count(tensor));

    const struct tensor *logits = graph->last;
    cross_entropy_backward(logits->gradient, graph->losses, logits->values, graph->labels,
                           logits->rows, logits->cols);
    for (const struct tensor *tensor = logits; tensor; tensor = tensor->earlier)
        if (tensor->backward)
            tensor->backward(tensor);
}

void graph_update(const struct graph *graph, real rate, int64_t step)
{
    for (const struct tensor *tensor = graph->first; tensor; tensor = tensor->later)
        if (tensor->adam_mean)
            adam_update(tensor->values, tensor->adam_mean, tensor->adam_square, tensor->gradient,
                        tensor_count(tensor), rate, step);
}
