/* A multilayer perceptron that learns which of several fixed points a noisy sample lies near. */
#include "model.h"

enum {
    INPUTS,
    WIDTH,
    LAYERS,
    CLASSES
};

static void build(struct graph *graph, int64_t batch, const int64_t *sizes)
{
    graph->labels = device_alloc(batch, sizeof *graph->labels);
    graph->input = graph_add(graph, (struct tensor){.rows = batch, .cols = sizes[INPUTS]});
    const struct tensor *x = graph->input;
    for (int64_t layer = 0; layer < sizes[LAYERS]; layer++)
        x = layer_relu(layer_linear(x, sizes[WIDTH]));
    layer_linear(x, sizes[CLASSES]);
    graph_finish(graph);
}

static void draw_batch(const struct graph *graph, int64_t batch, const int64_t *sizes,
                       uint64_t seed)
{
    draw_labels(graph->labels, batch, sizes[CLASSES], seed);
    draw_points(graph->input->values, graph->labels, batch, sizes[INPUTS], seed);
}

const struct model mlp_model = {
    .summary = "Trains a multilayer perceptron on generated points.",
    .flags =
        {
            [INPUTS] = {"inputs", "features in a sample", 1024, 1 << 20},
            [WIDTH] = {"width", "units in a hidden layer", 2048, 1 << 20},
            [LAYERS] = {"layers", "hidden layers", 4, 1024},
            [CLASSES] = {"classes", "classes to tell apart", 100, 1 << 20},
        },
    .build = build,
    .draw_batch = draw_batch,
};
