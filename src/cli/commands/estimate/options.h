/* The flags of `bsguard estimate`. */
#pragma once

#include "cli/base/command.h"
#include "search/advice.h"
#include "search/estimate.h"

struct estimate_options {
    uint64_t limit_bytes, sample_bytes;
    struct amount headroom;
    struct model model;
    uint64_t nodes, gpus_per_node;
    struct advice_options advice;
};

extern const struct flag estimate_flags[];

struct estimate_options estimate_from_flags(void);

extern const char *const estimate_precision_names[];
extern const char *const estimate_optimizer_names[];
