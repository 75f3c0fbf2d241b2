/* A model on some GPUs, and how one GPU's memory is then divided. */
#pragma once

#include "cli/commands/estimate/memory.h"
#include "cli/job/sim.h"
#include "common/size.h"

struct setup {
    struct model model;
    enum shard shard;
    uint64_t gpus;
    struct sim_spec card; /* zeroed if there is none */
    uint64_t limit_bytes;
    struct amount headroom;
};

struct room {
    struct model_cost model;
    uint64_t context_bytes, nccl_bytes;
    uint64_t fixed_bytes; /* all of the above */
    uint64_t headroom_bytes, usable_bytes;
    uint64_t activations_bytes; /* what is left, or zero */
};

struct room setup_room(const struct setup *setup);

/* As they are typed. A name's index is its value, and other spellings come after the last value. */
extern const char *const setup_precision_names[];
extern const char *const setup_optimizer_names[];
extern const char *const setup_shard_names[];

/* The value that an index into those names stands for. */
enum precision setup_precision_at(unsigned index);
enum shard setup_shard_at(unsigned index);
