#include "cli/commands/estimate/setup.h"

enum {
    SPELT_8BIT = PRECISION_INT4 + 1,
    SPELT_4BIT,
    SPELT_NF4,
    SPELT_FP4,
    SPELT_FSDP2 = SHARD_FSDP + 1,
};

const char *const setup_precision_names[] = {[PRECISION_FP32] = "fp32",
                                             [PRECISION_FP16] = "fp16",
                                             [PRECISION_BF16] = "bf16",
                                             [PRECISION_PURE_BF16] = "pure-bf16",
                                             [PRECISION_INT8] = "int8",
                                             [PRECISION_INT4] = "int4",
                                             [SPELT_8BIT] = "8bit",
                                             [SPELT_4BIT] = "4bit",
                                             [SPELT_NF4] = "nf4",
                                             [SPELT_FP4] = "fp4",
                                             NULL};
const char *const setup_optimizer_names[] = {[OPTIMIZER_SGD] = "sgd",
                                             [OPTIMIZER_MOMENTUM] = "momentum",
                                             [OPTIMIZER_ADAM] = "adam",
                                             [OPTIMIZER_ADAMW] = "adamw",
                                             NULL};
const char *const setup_shard_names[] = {[SHARD_NONE] = "none",
                                         [SHARD_ZERO1] = "zero1",
                                         [SHARD_ZERO2] = "zero2",
                                         [SHARD_ZERO3] = "zero3",
                                         [SHARD_FSDP] = "fsdp",
                                         [SPELT_FSDP2] = "fsdp2",
                                         NULL};

enum precision setup_precision_at(unsigned index)
{
    if (index == SPELT_8BIT)
        return PRECISION_INT8;
    return index > SPELT_8BIT ? PRECISION_INT4 : (enum precision)index;
}

enum shard setup_shard_at(unsigned index)
{
    return index == SPELT_FSDP2 ? SHARD_FSDP : (enum shard)index;
}

static uint64_t less(uint64_t bytes, uint64_t taken_bytes)
{
    return bytes > taken_bytes ? bytes - taken_bytes : 0;
}

struct room setup_room(const struct setup *setup)
{
    struct room room = {.model = estimate_model(setup->model, setup->shard, setup->gpus),
                        .context_bytes = setup->card.context_bytes,
                        .nccl_bytes = setup->gpus > 1 ? setup->card.nccl_bytes : 0,
                        .headroom_bytes = amount_of(setup->headroom, setup->limit_bytes)};
    room.fixed_bytes =
        room.model.total_bytes + room.model.gathered_bytes + room.context_bytes + room.nccl_bytes;
    room.usable_bytes = less(setup->limit_bytes, room.headroom_bytes);
    room.activations_bytes = less(room.usable_bytes, room.fixed_bytes);
    return room;
}
