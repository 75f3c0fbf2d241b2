#include "cli/commands/estimate/memory.h"

#define FULL_BYTES 4
#define HALF_BYTES 2

/* Quantised sizes are fractions of a byte, so sizes are counted in parts of one. */
#define BYTE ((uint64_t)1024)
/* bitsandbytes keeps an fp32 scale for each row, taken as 4,096 long, or each block of 64. */
#define INT8_SIZE (BYTE + FULL_BYTES * BYTE / 4096)
#define INT4_SIZE (BYTE / 2 + FULL_BYTES * BYTE / 64)

/* Vocabularies do not grow with the model, so the largest models' share is small. */
#define EMBEDDING_SHARE 8
#define MOST_EMBEDDING_PARAMS ((uint64_t)2500000000)

/* A transformer's layer has 12 x width^2 parameters, and its width is about 128 x its depth. */
#define PARAMS_PER_DEPTH_CUBED ((uint64_t)12 * 128 * 128)

uint64_t estimate_embedding_params(uint64_t params)
{
    uint64_t share = params / EMBEDDING_SHARE;
    return share < MOST_EMBEDDING_PARAMS ? share : MOST_EMBEDDING_PARAMS;
}

static struct model_part part(uint64_t params, uint64_t size, uint64_t shards)
{
    uint64_t divisor = BYTE * shards;
    return (struct model_part){params, (double)size / BYTE, shards,
                               (params * size + divisor - 1) / divisor};
}

/* The embeddings and the head stay gathered for a whole pass, beside the layer in use and the next.
 * Each is held twice, with the buffer that it travels in, and what is trained has gradients too. */
static uint64_t gathered_bytes(struct model model, uint64_t value_bytes)
{
    uint64_t in_layers = model.params - model.embedding_params, depth = 2;
    while (depth * depth * depth * PARAMS_PER_DEPTH_CUBED < in_layers)
        depth++;
    uint64_t bytes = (model.embedding_params + 2 * in_layers / depth) * value_bytes;
    return 2 * bytes + (uint64_t)((unsigned __int128)bytes * model.trainable_params / model.params);
}

struct model_cost estimate_model(struct model model, enum shard shard, uint64_t gpus)
{
    static const uint64_t states[] = {
        [OPTIMIZER_SGD] = 0, [OPTIMIZER_MOMENTUM] = 1, [OPTIMIZER_ADAM] = 2, [OPTIMIZER_ADAMW] = 2};
    static const struct {
        uint64_t value, gradient, master, state;
    } bytes_by_precision[] = {
        [PRECISION_FP32] = {FULL_BYTES, FULL_BYTES, 0, FULL_BYTES},
        [PRECISION_FP16] = {HALF_BYTES, HALF_BYTES, FULL_BYTES, FULL_BYTES},
        [PRECISION_BF16] = {HALF_BYTES, HALF_BYTES, FULL_BYTES, FULL_BYTES},
        [PRECISION_PURE_BF16] = {HALF_BYTES, HALF_BYTES, 0, HALF_BYTES},
        [PRECISION_INT8] = {HALF_BYTES, FULL_BYTES, 0, FULL_BYTES},
        [PRECISION_INT4] = {HALF_BYTES, FULL_BYTES, 0, FULL_BYTES},
    };
    __auto_type each = bytes_by_precision[model.precision];
    uint64_t trained = model.trainable_params;
    uint64_t state_shards = shard >= SHARD_ZERO1 ? gpus : 1;
    uint64_t gradient_shards = shard >= SHARD_ZERO2 ? gpus : 1;
    uint64_t weight_shards = shard >= SHARD_ZERO3 ? gpus : 1;

    struct model_cost cost = {
        .weights = part(model.params, each.value * BYTE, weight_shards),
        .gradients = part(trained, each.gradient * BYTE, gradient_shards),
        .master = part(trained, each.master * BYTE, state_shards),
        .optimizer = part(trained, states[model.optimizer] * each.state * BYTE, state_shards),
        .gathered_bytes = weight_shards > 1 ? gathered_bytes(model, each.value) : 0,
    };
    if (estimate_is_quantised(model.precision)) {
        uint64_t frozen = model.params - trained;
        uint64_t kept = model.embedding_params < frozen ? model.embedding_params : frozen;
        uint64_t size = model.precision == PRECISION_INT8 ? INT8_SIZE : INT4_SIZE;
        cost.quantised = part(frozen - kept, size, weight_shards);
        cost.weights = part(kept, each.value * BYTE, weight_shards);
        cost.adapters = part(trained, FULL_BYTES * BYTE, weight_shards);
    }
    cost.weights_bytes = cost.quantised.bytes + cost.weights.bytes + cost.adapters.bytes;
    cost.total_bytes =
        cost.weights_bytes + cost.gradients.bytes + cost.master.bytes + cost.optimizer.bytes;
    return cost;
}
