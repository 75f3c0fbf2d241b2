#include "shim/memory/pools.h"

#include "common/sys.h"
#include "shim/account/addresses.h"
#include "shim/account/context.h"
#include "shim/memory/gauge.h"

enum {
    MAX_POOLS = 4096
};

#define NOT_READ UINT64_MAX
#define UNDO_PATIENCE_NS (400 * MS_NS)

struct pool {
    struct gauge gauge;        /* first, so that one stands for the other */
    _Atomic(cu_handle) handle; /* NULL once destroyed, though its allocations may live on */
    atomic_uint call_count;    /* our own calls that may be using the handle */
    counter live_count;
    counter last_bytes; /* its size when the handle was let go, or NOT_READ until then */
    bool is_taken;      /* until its destruction has succeeded */
    bool is_created;    /* by the host, unlike a default pool */
};

static struct pool pools[MAX_POOLS];
static PER_PROCESS atomic_uint pool_count;
static PER_PROCESS struct table numbers; /* handle -> index in `pools`, as the owner */
static PER_PROCESS struct lock pools_lock;

/* A call of our own about `handle`, which another thread may be about to destroy. */
#define POOL_CALL(pool, call)                                           \
    ({                                                                  \
        (pool)->call_count++;                                           \
        cu_handle handle = (pool)->handle;                              \
        cu_result outcome = handle ? OWN_CALL(call) : CU_NOT_SUPPORTED; \
        (pool)->call_count--;                                           \
        outcome;                                                        \
    })

static uint64_t read_size(struct pool *pool, int attribute, uint64_t fallback_bytes)
{
    uint64_t bytes = 0;
    return POOL_CALL(pool, DRIVER(cuMemPoolGetAttribute)(handle, attribute, &bytes)) == CU_OK
               ? bytes
               : fallback_bytes;
}

static uint64_t read_reserved(struct gauge *gauge, uint64_t fallback_bytes)
{
    struct pool *pool = (struct pool *)gauge;
    bool is_empty = !pool->live_count && !gauge_is_entered(gauge);
    uint64_t last_bytes = pool->last_bytes;
    if (last_bytes != NOT_READ)
        fallback_bytes = last_bytes;
    return read_size(pool, CU_POOL_RESERVED_BYTES, is_empty ? 0 : fallback_bytes);
}

static void trim_pool(struct pool *pool)
{
    POOL_CALL(pool, DRIVER(cuMemPoolTrimTo)(handle, 0));
}

static struct pool *known_pool(cu_handle handle)
{
    struct entry entry = table_get_under(&numbers, &pools_lock, (uintptr_t)handle);
    return entry.key ? &pools[entry.owner] : NULL;
}

static void name_pool_locked(struct pool *pool, cu_handle handle)
{
    if (pool == pools + MAX_POOLS ||
        !table_put(&numbers,
                   (struct entry){.key = (uintptr_t)handle, .owner = (uint32_t)(pool - pools)}))
        process_fail(
            "this process has more than %d memory pools; destroy those that it is done with",
            MAX_POOLS);
    pool->last_bytes = NOT_READ;
    pool->handle = handle;
}

struct pool *pools_add(cu_handle handle, struct device *device, bool is_created)
{
    lock_take(&pools_lock);
    const struct entry *known = table_find(&numbers, (uintptr_t)handle);
    struct pool *pool = known ? &pools[known->owner] : NULL;
    if (!pool) {
        for (pool = pools; pool < pools + MAX_POOLS; pool++) {
            if (pool == pools + pool_count) /* a forked child has its parent's here */
                *pool = (struct pool){0};
            if (!pool->is_taken && !pool->live_count &&
                gauge_try_start(&pool->gauge, device, read_reserved))
                break;
        }
        name_pool_locked(pool, handle);
        pool->is_taken = true;
        pool->is_created = is_created;
        pool_count += pool == pools + pool_count;
    }
    lock_give(&pools_lock);
    return pool;
}

/* NULL for a pool of host memory, or an imported one. */
static struct pool *find_pool(cu_handle handle)
{
    struct pool *pool = known_pool(handle);
    int count = 0;
    if (!pool && handle)
        DRIVER(cuDeviceGetCount)(&count);
    for (int ordinal = 0; ordinal < count && !pool; ordinal++) {
        cu_handle candidate = NULL;
        if (OWN_CALL(DRIVER(cuDeviceGetDefaultMemPool)(&candidate, ordinal)) == CU_OK &&
            candidate == handle)
            pool = pools_add(handle, device_for_ordinal(ordinal), false);
    }
    return pool;
}

/* A request that collects has counted on its own pool's idle memory. */
void pools_collect(bool trim)
{
    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        if (!pool->gauge.charged_bytes || gauge_is_entered(&pool->gauge))
            continue;
        if (trim)
            trim_pool(pool);
        gauge_follow(&pool->gauge);
    }
}

void pools_release(const struct entry *record)
{
    addresses_release(record);
    if (record->kind == ADDRESS_POOLED)
        atomic_fetch_sub(&pools[record->owner].live_count, 1);
}

struct pool_call {
    cu_address *address;
    size_t bytes;
    const cu_handle *pool;
    cu_handle stream;
    bool per_thread;
};

static cu_result call_driver(const struct pool_call *call)
{
    if (!call->pool)
        return (call->per_thread ? NEXT(cuMemAllocAsync_ptsz)
                                 : NEXT(cuMemAllocAsync))(call->address, call->bytes, call->stream);
    return (call->per_thread ? NEXT(cuMemAllocFromPoolAsync_ptsz) : NEXT(cuMemAllocFromPoolAsync))(
        call->address, call->bytes, *call->pool, call->stream);
}

/* A pool gives back only what the host has seen to be free. The stream may be waiting for this very
 * thread, so we look for a while and never synchronise. What stays is charged. */
static void undo(const struct pool_call *call, struct pool *pool)
{
    cu_handle stream = driver_stream(call->stream, call->per_thread);
    struct own_calls own = driver_begin_own_calls();
    NEXT(cuMemFreeAsync)(*call->address, stream);
    for (uint64_t deadline_ns = sys_now_ns() + UNDO_PATIENCE_NS;
         DRIVER(cuStreamQuery)(stream) == CU_NOT_READY && sys_now_ns() < deadline_ns;)
        sys_sleep(MS_NS / 5);
    driver_end_own_calls(own);
    *call->address = 0;
    trim_pool(pool);
}

static cu_result grow(struct request *request, struct pool *pool, const struct pool_call *call)
{
    uint64_t charged_bytes = pool->gauge.charged_bytes, growth_bytes;
    uint64_t used_bytes = read_size(pool, CU_POOL_USED_BYTES, charged_bytes);
    if (!gauge_reserve(request, excess(charged_bytes, used_bytes)))
        return account_refuse(request);
    cu_result result = ACCOUNT_CALL(request, call_driver(call));
    if (result)
        return result;

    /* A pool grows in steps. The unused end of one may be all that is over the limit. */
    bool fits = gauge_settle(request, &growth_bytes);
    if (!fits) {
        trim_pool(pool);
        fits = gauge_settle(request, &growth_bytes);
    }
    struct entry record = {*call->address, call->bytes, (uint32_t)(pool - pools), ADDRESS_POOLED,
                           (uint16_t)pool->gauge.device->index};
    if (!fits || addresses_grant(request, &record)) {
        undo(call, pool);
        return fits ? account_abandon(request) : account_refuse(request);
    }
    atomic_fetch_add(&pool->live_count, 1);
    return CU_OK;
}

cu_result pools_allocate(cu_address *address, size_t bytes, const cu_handle *named,
                         cu_handle stream, bool per_thread)
{
    struct pool_call call = {address, bytes, named, stream, per_thread};
    const struct device *stream_device = context_device_of_stream(stream);
    cu_handle handle = named ? *named : NULL;
    if (!named && stream_device)
        OWN_CALL(DRIVER(cuDeviceGetMemPool)(&handle, stream_device->ordinal));
    struct pool *pool = address && bytes ? find_pool(handle) : NULL;
    if (!pool)
        return call_driver(&call);

    struct request request;
    if (account_begin(&request, named ? "cuMemAllocFromPoolAsync" : "cuMemAllocAsync",
                      pool->gauge.device, bytes))
        return CU_OUT_OF_MEMORY;
    /* Under capture this makes a node, whose memory is charged when its graph is launched. */
    if (driver_is_capturing(driver_stream(stream, per_thread)))
        return call_driver(&call);

    gauge_enter(&pool->gauge);
    cu_result result = grow(&request, pool, &call);
    gauge_leave();
    return result;
}

struct pool *pools_retire(cu_handle pool_handle)
{
    struct pool *pool = known_pool(pool_handle);
    if (!pool || !pool->is_created) /* the driver refuses to destroy a default pool */
        return NULL;
    POOL_CALL(pool, DRIVER(cuMemPoolSetAttribute)(handle, CU_POOL_RELEASE_THRESHOLD,
                                                  &(uint64_t){UINT64_MAX}));
    trim_pool(pool);
    gauge_follow(&pool->gauge);
    lock_take(&pools_lock);
    table_take(&numbers, (uintptr_t)atomic_exchange(&pool->handle, NULL), &(struct entry){0});
    lock_give(&pools_lock);
    while (pool->call_count)
        sys_sleep(MS_NS / 20);

    /* One of those calls may have been a trim, whose caller can no longer read what it left. */
    uint64_t bytes;
    if (OWN_CALL(DRIVER(cuMemPoolGetAttribute)(pool_handle, CU_POOL_RESERVED_BYTES, &bytes)) ==
        CU_OK)
        pool->last_bytes = bytes;
    return pool;
}

void pools_finish_destroy(struct pool *pool, cu_handle handle, bool is_destroyed)
{
    lock_take(&pools_lock);
    if (is_destroyed)
        pool->is_taken = false;
    else
        name_pool_locked(pool, handle);
    lock_give(&pools_lock);
    gauge_follow(&pool->gauge);
}
