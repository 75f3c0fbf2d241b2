/* The shim's calls for a trial, which do nothing where the shim is not loaded. */
#pragma once

#include "common/torch_ring.h"

#pragma weak bsguard_trial_launches
#pragma weak bsguard_trial_mark_pass

static inline uint64_t trial_launches(void)
{
    return bsguard_trial_launches ? bsguard_trial_launches() : 0;
}

static inline void trial_mark_pass(void)
{
    if (bsguard_trial_mark_pass)
        bsguard_trial_mark_pass();
}
