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

struct origin {
    bool is_known;
    enum origin_kind kind;
    bool is_checkpointed;
    bool is_sharded;       /* under FSDP, ZeRO or the like */
    bool is_allocator;     /* PyTorch's cache is growing */
    signed char workspace; /* 0 until origins_is_workspace is asked */
};

/* By site. All zero is empty. */
struct origins {
    struct origin *items;
    size_t count;
};

struct origin origins_of(struct origins *origins, const struct site *site);

/* cuBLAS's, which lasts from the first product. It is apart because it reads symbol tables. */
bool origins_is_workspace(struct origins *origins, const struct site *site);

void origins_free(struct origins *origins);
