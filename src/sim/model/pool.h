/* Memory pools, which grow in steps and keep what is freed until a synchronisation. */
#pragma once

#include "sim/base/object.h"
#include "sim/model/heap.h"

/* How much of the work given so far is known to be complete. */
struct progress {
    CUcontext context;
    CUdevice device;
    uint64_t stream_id;  /* 0 for all the context's streams */
    uint64_t free_count; /* pool_free_count() at the time */
};

/* Pools and graph memory grow and shrink by this much. */
#define POOL_STEP_BYTES (32 * SIM_MIB)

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

/* The driver remaps a pool's pages to serve a request, so a pool is a count of bytes, and its
 * addresses are apart from its memory. */
struct CUmemPoolHandle_st {
    struct object object;
    CUmemoryPool next;
    CUdevice device;
    struct heap addresses;
    struct gauge reserved, used; /* `used` is as requested */
    uint64_t busy_bytes;         /* live allocations and withheld frees, at their spacing */
    uint64_t threshold_bytes, most_bytes;
    struct withheld *withheld;
    int reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1];
    CUmemAccess_flags access[SIM_MAX_CARDS];
    bool is_default, destroyed, growing;
};

CUmemoryPool pool_new(CUdevice device);

/* NULL for a bad handle or a destroyed pool. */
CUmemoryPool pool_find(CUmemoryPool handle);

/* Gives back idle steps beyond `keep_bytes`. A destroyed pool goes once nothing is left in it. */
void pool_trim(CUmemoryPool pool, uint64_t keep_bytes);

/* A device's own pool, and the one that cuMemAllocAsync uses there. */
struct pool_choice {
    CUmemoryPool standard, chosen;
};

struct pool_choice *pool_choice_for(CUdevice device);

CUresult pool_allocate(CUmemoryPool pool, uint64_t stream_id, uint64_t bytes, CUdeviceptr *start);

/* Keeps bytes that a stream is freeing for that stream alone, until it is seen to be done. */
void pool_withhold(CUmemoryPool pool, struct progress stream, uint64_t bytes);
