/* The memory that a model takes on one GPU before any sample, by arithmetic alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Keeps every sum of bytes far from overflow. */
#define ESTIMATE_MAX_PARAMS ((uint64_t)100000000000000)

enum precision {
    PRECISION_FP32,
    PRECISION_FP16, /* mixed, as is the next */
    PRECISION_BF16,
    PRECISION_PURE_BF16,
    PRECISION_INT8, /* frozen weights, as is the next; what is trained is in fp32 */
    PRECISION_INT4,
};

enum optimizer {
    OPTIMIZER_SGD,
    OPTIMIZER_MOMENTUM,
    OPTIMIZER_ADAM,
    OPTIMIZER_ADAMW,
};

/* Each divides among the GPUs all that the one before it does. */
enum shard {
    SHARD_NONE,
    SHARD_ZERO1, /* the optimizer's state and the master copy */
    SHARD_ZERO2, /* gradients */
    SHARD_ZERO3, /* weights */
    SHARD_FSDP,
};

struct model {
    uint64_t params, trainable_params;
    uint64_t embedding_params; /* with the output head */
    enum precision precision;
    enum optimizer optimizer;
};

/* Parameters that cost the same each. */
struct model_part {
    uint64_t params;
    double bytes_each;
    uint64_t shards;
    uint64_t bytes; /* on one GPU */
};

struct model_cost {
    struct model_part quantised, weights, adapters; /* `weights` alone, unless it is quantised */
    struct model_part gradients, master, optimizer;
    uint64_t weights_bytes, total_bytes;
    uint64_t
        gathered_bytes; /* on top of the total, for the layers in use when weights are sharded */
};

static inline bool estimate_is_quantised(enum precision precision)
{
    return precision == PRECISION_INT8 || precision == PRECISION_INT4;
}

/* What a recent language model of that size has in its embeddings and output head. */
uint64_t estimate_embedding_params(uint64_t params);

struct model_cost estimate_model(struct model model, enum shard shard, uint64_t gpus);
