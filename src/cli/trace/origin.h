/* What a site's call stack says of the memory that it takes. */
#pragma once

#include "cli/trace/sites.h"

enum origin_kind {
    ORIGIN_SCRIPT,    /* straight from the user's line, or from no Python at all */
    ORIGIN_LIBRARY,   /* any other library, or a constructor */
    ORIGIN_MODULE,    /* building, moving or gathering a module's parameters */
    ORIGIN_FORWARD,   /* a module's call, or a loss */
    ORIGIN_INPUT,     /* moving a batch to the device */
    ORIGIN_OPTIMIZER, /* torch.optim and its kin */
    ORIGIN_BUCKETS,   /* DistributedDataParallel's copies of the gradients */
    ORIGIN_OTHER,     /* known to be none of those */
};

/* What kind of operator made a tensor, which tells what its size follows. */
enum origin_operator {
    OPERATOR_UNREAD,
    OPERATOR_OTHER,
    OPERATOR_WORKSPACE,  /* cuBLAS's, which lasts from the first product */
    OPERATOR_ON_WEIGHTS, /* a parametrization, such as weight norm */
    OPERATOR_CAST,       /* to another type or device */
    OPERATOR_LAYER,      /* one that takes a batch: linear, convolution, attention, a norm */
    OPERATOR_ACTIVATION, /* one that is seldom applied to a weight */
    OPERATOR_PRODUCT,    /* of a batch, or of two weights; and whatever has no name */
};

/* Which of torch.optim's updates made it. */
enum origin_update {
    UPDATE_NONE,
    UPDATE_FUSABLE,
    UPDATE_FOREACH, /* of all parameters at once, and with no fused form */
};

struct origin {
    bool is_known;
    enum origin_kind kind;
    bool is_checkpointed;
    bool is_moved;     /* by Module.to or the like */
    bool is_sharded;   /* under FSDP, ZeRO or the like */
    bool is_quantized; /* by a library for weights or state of few bits */
    bool is_allocator; /* PyTorch's cache is growing */
    enum origin_update update;
    enum origin_operator made_by; /* unread until origins_of_tensor is asked */
};

/* By site. All zero is empty. */
struct origins {
    struct origin *items;
    size_t count;
};

struct origin origins_of(struct origins *origins, const struct site *site);

/* These are apart because they read symbol tables. */
struct origin origins_of_tensor(struct origins *origins, const struct site *site);
bool origins_is_workspace(struct origins *origins, const struct site *site);

void origins_free(struct origins *origins);
