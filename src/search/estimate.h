/* The memory that a model takes before any sample, by arithmetic alone. */
#pragma once

#include <stdint.h>

/* Keeps every sum of bytes far from overflow. */
#define ESTIMATE_MAX_PARAMS ((uint64_t)100000000000000)

enum precision {
    PRECISION_FP32,
    PRECISION_FP16,
    PRECISION_BF16,
};

enum optimizer {
    OPTIMIZER_SGD,
    OPTIMIZER_MOMENTUM,
    OPTIMIZER_ADAM,
    OPTIMIZER_ADAMW,
};

struct model {
    uint64_t params, trainable_params;
    enum precision precision;
    enum optimizer optimizer;
};

struct model_cost {
    uint64_t weights_bytes, gradients_bytes, master_bytes, optimizer_bytes;
    uint64_t total_bytes;
};

struct model_cost estimate_model(struct model model);
