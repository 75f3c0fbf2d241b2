#include "search/estimate.h"

#define FULL_BYTES 4
#define HALF_BYTES 2

struct model_cost estimate_model(struct model model)
{
    static const uint64_t states[] = {
        [OPTIMIZER_SGD] = 0, [OPTIMIZER_MOMENTUM] = 1, [OPTIMIZER_ADAM] = 2, [OPTIMIZER_ADAMW] = 2};
    uint64_t value_bytes = model.precision == PRECISION_FP32 ? FULL_BYTES : HALF_BYTES;
    struct model_cost cost = {
        .weights_bytes = model.params * value_bytes,
        .gradients_bytes = model.trainable_params * value_bytes,
        .master_bytes = value_bytes == FULL_BYTES ? 0 : model.trainable_params * FULL_BYTES,
        .optimizer_bytes = model.trainable_params * states[model.optimizer] * FULL_BYTES,
    };
    cost.total_bytes =
        cost.weights_bytes + cost.gradients_bytes + cost.master_bytes + cost.optimizer_bytes;
    return cost;
}
