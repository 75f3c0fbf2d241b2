/* Stream-ordered memory: pools that grow in steps and keep what is freed until a synchronisation.
 */
#pragma once

#include "sim/base/basics.h"

/* How much of the work given so far is known to be complete. */
struct progress {
    CUcontext context;
    uint64_t stream_id;  /* 0 for all the context's streams */
    uint64_t free_count; /* pool_free_count() at the time; UINT64_MAX for everything */
};

uint64_t pool_free_count(void);

/* The host has seen these frees complete, so any stream may reuse their memory. */
void pool_observe(struct progress progress);

/* The same, and pools give back what they hold above their release thresholds. */
void pool_synchronize(struct progress progress);

/* A full device takes idle memory back from the process's pools, whatever their thresholds. */
void pool_release_idle(CUdevice device);

/* A current figure and its high-water mark, as pools and graph memory report them. */
struct gauge {
    uint64_t bytes, high_bytes;
};

static inline void gauge_set(struct gauge *gauge, uint64_t bytes)
{
    gauge->bytes = bytes;
    gauge->high_bytes = larger(gauge->high_bytes, bytes);
}

/* `value` points to the only one allowed, zero. */
static inline CUresult gauge_reset(struct gauge *gauge, const void *value)
{
    REQUIRE(!*(const cuuint64_t *)value);
    gauge->high_bytes = gauge->bytes;
    return CUDA_SUCCESS;
}
