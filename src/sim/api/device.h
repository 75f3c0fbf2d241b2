/* What a device says about itself. */
#pragma once

#include "sim/base/basics.h"

/* The limits that depend on compute capability, from the CUDA C++ Programming Guide. */
struct architecture {
    int capability, sm_threads, sm_blocks, sm_shared_kib, block_shared_kib, l2_mib;
};

const struct architecture *properties_architecture(void);
