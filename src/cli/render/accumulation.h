/* What a batch size means for the effective batch, accumulation and the learning rate. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum lr_rule {
    LR_LINEAR,
    LR_SQRT,
};

/* Zero means "not given". Both batches are totals over all GPUs. */
struct advice_options {
    uint64_t base_batch; /* the batch at which `base_lr` is known to work */
    double base_lr;
    enum lr_rule lr_rule;
    uint64_t global_batch; /* to be kept by accumulating */
};

struct advice {
    uint64_t micro_batch; /* for one process: below the batch found, if that divides better */
    uint64_t accumulation_steps; /* 1 without a global batch */
    uint64_t effective_batch;    /* micro_batch * accumulation_steps * processes */
    bool keeps_global_batch;     /* false if no allowed size gives exactly the global batch */
    double learning_rate;        /* for the effective batch; zero without a base */
};

struct sizes;

/* `batch` is the most that one process can run. `allowed` may be NULL. */
struct advice advice_for(const struct advice_options *options, const struct sizes *allowed,
                         uint64_t batch, uint64_t processes);
