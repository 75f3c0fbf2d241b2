/* A VGG-style conv net that tells striped colour images apart. */
#include "model.h"

enum {
    SIZE,
    CHANNELS,
    STAGES,
    CLASSES
};
enum {
    COLOURS = 3
};

static const char *complain(const int64_t *sizes)
{
    return sizes[SIZE] % ((int64_t)1 << (sizes[STAGES] - 1))
               ? "--size must stay whole when it is halved between --stages"
               : NULL;
}

static void build(struct graph *graph, int64_t batch, const int64_t *sizes)
{
    int64_t size = sizes[SIZE];
    graph->labels = device_alloc(batch, sizeof *graph->labels);
    graph->input = graph_add(graph, (struct tensor){.rows = batch * size * size, .cols = COLOURS});
    const struct tensor *x = graph->input;
    for (int64_t stage = 0; stage < sizes[STAGES]; stage++) {
        x = layer_relu(layer_conv3x3(x, size, sizes[CHANNELS] << stage));
        x = layer_relu(layer_conv3x3(x, size, sizes[CHANNELS] << stage));
        int64_t window = stage + 1 < sizes[STAGES] ? 2 : size;
        x = layer_average_pool(x, size, window);
        size /= window;
    }
    layer_linear(x, sizes[CLASSES]);
    graph_finish(graph);
}

static void draw_batch(const struct graph *graph, int64_t batch, const int64_t *sizes,
                       uint64_t seed)
{
    draw_labels(graph->labels, batch, sizes[CLASSES], seed);
    draw_images(graph->input->values, graph->labels,
                (struct image_shape){batch, sizes[SIZE], COLOURS}, seed);
}

const struct model convnet_model = {
    .summary = "Trains a convolutional network on generated images.",
    .flags =
        {
            [SIZE] = {"size", "pixels along an image's side", 64, 4096},
            [CHANNELS] = {"channels", "channels in the first stage; each stage doubles them", 32,
                          4096},
            [STAGES] = {"stages", "stages of two 3 x 3 convolutions and a pooling", 3, 8},
            [CLASSES] = {"classes", "classes to tell apart", 10, 1 << 20},
        },
    .complain = complain,
    .build = build,
    .draw_batch = draw_batch,
};
