/* A GPT-style transformer (pre-norm, causal attention, GELU) that predicts the next token. */
#include "model.h"

enum {
    WIDTH,
    LAYERS,
    HEADS,
    LENGTH,
    VOCABULARY
};

static const char *complain(const int64_t *sizes)
{
    return sizes[WIDTH] % sizes[HEADS] ? "--width must be a multiple of --heads" : NULL;
}

static void build(struct graph *graph, int64_t batch, const int64_t *sizes)
{
    int64_t rows = batch * sizes[LENGTH], width = sizes[WIDTH];
    graph->tokens = device_alloc(rows, sizeof *graph->tokens);
    graph->positions = device_alloc(rows, sizeof *graph->positions);
    graph->labels = device_alloc(rows, sizeof *graph->labels);

    const struct tensor *x = layer_embedding(graph, graph->tokens, rows, sizes[VOCABULARY], width);
    x = layer_add(x, layer_embedding(graph, graph->positions, rows, sizes[LENGTH], width));
    for (int64_t layer = 0; layer < sizes[LAYERS]; layer++) {
        x = layer_add(x, layer_causal_attention(layer_norm(x), sizes[LENGTH], sizes[HEADS]));
        x = layer_add(x, layer_linear(layer_gelu(layer_linear(layer_norm(x), 4 * width)), width));
    }
    layer_linear(layer_norm(x), sizes[VOCABULARY]);
    graph_finish(graph);
}

static void draw_batch(const struct graph *graph, int64_t batch, const int64_t *sizes,
                       uint64_t seed)
{
    draw_sequences(graph->tokens, graph->labels, graph->positions, batch * sizes[LENGTH],
                   sizes[LENGTH], sizes[VOCABULARY], seed);
}

const struct model transformer_model = {
    .summary = "Trains a GPT-style transformer on generated sequences.",
    .flags =
        {
            [WIDTH] = {"width", "features at each position", 512, 1 << 16},
            [LAYERS] = {"layers", "transformer blocks", 6, 1024},
            [HEADS] = {"heads", "attention heads", 8, 1024},
            [LENGTH] = {"length", "tokens in a sequence", 256, 1 << 15},
            [VOCABULARY] = {"vocabulary", "distinct tokens", 4096, 1 << 20},
        },
    .complain = complain,
    .build = build,
    .draw_batch = draw_batch,
};
