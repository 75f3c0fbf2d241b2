/* The flags of `bsguard estimate`. */
#pragma once

#include "common/size.h"
#include "search/advice.h"
#include "search/estimate.h"

#include <argp.h>

struct estimate_options {
    uint64_t limit_bytes, sample_bytes;
    struct amount headroom;
    struct model model;
    uint64_t nodes, gpus_per_node;
    struct advice_options advice;
};

/* Its input is a struct estimate_options, which it fills completely or ends the process. */
extern const struct argp estimate_argp;

extern const char *const estimate_precision_names[];
extern const char *const estimate_optimizer_names[];
