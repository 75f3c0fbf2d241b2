/* What a workload is: its size flags, its network and its data. */
#pragma once

#include "layers.h"

enum {
    MODEL_MAX_SIZES = 5
};

struct size_flag {
    const char *name, *help;
    int64_t standard, most;
};

struct model {
    const char *summary;
    /* The functions get these flags' values as `sizes`, in this order. */
    struct size_flag flags[MODEL_MAX_SIZES];
    /* Optional. Says what is wrong with a combination of sizes, or returns NULL. */
    const char *(*complain)(const int64_t *sizes);
    void (*build)(struct graph *graph, int64_t batch, const int64_t *sizes);
    void (*draw_batch)(const struct graph *graph, int64_t batch, const int64_t *sizes,
                       uint64_t seed);
};

extern const struct model mlp_model, transformer_model, convnet_model;
