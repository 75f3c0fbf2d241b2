/* A pool's state, shared by its allocator (pool.c) and its handle calls (pool_handles.c). */
#pragma once

#include "sim/model/context.h"
#include "sim/model/pool.h"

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

/* The pool that cuMemAllocAsync uses on a device. */
CUmemoryPool pool_current(CUdevice device);
