#include "shim/hooks/pools.h"

#include "common/lock.h"
#include "shim/addresses.h"
#include "shim/context.h"
#include "shim/process.h"

enum {
    MAX_POOLS = 4096
};

struct pool {
    cu_handle handle;      /* NULL once destroyed, though its allocations may live on */
    struct device *device; /* NULL if this place is free */
    uint64_t charged_bytes;
    counter live_count;
    bool is_created; /* by the host, unlike a default pool */
};

static struct pool pools[MAX_POOLS];
static PER_PROCESS atomic_uint pool_count;
static PER_PROCESS struct table numbers; /* handle -> index in `pools`, as the owner */

/* Held from reading a pool's size to charging it, so that growth is put down to the request that
 * caused it. The driver calls under it only queue work. A refusal collects pools, so it nests. */
static PER_PROCESS struct lock pools_lock;
static THREAD_LOCAL struct {
    unsigned depth;
    const struct pool *growing; /* its size is the business of the request under way */
} holder;

static void take_lock(void)
{
    if (!holder.depth++)
        lock_take(&pools_lock);
}

static void give_lock(void)
{
    if (!--holder.depth)
        lock_give(&pools_lock);
}

static struct pool *add_pool(cu_handle handle, struct device *device)
{
    unsigned index = 0, count = pool_count;
    while (index < count && pools[index].device)
        index++;
    if (index == MAX_POOLS ||
        !table_put(&numbers, (struct entry){.key = (uintptr_t)handle, .owner = index}))
        process_fail(
            "this process has more than %d memory pools; destroy those that it is done with",
            MAX_POOLS);
    pools[index] = (struct pool){.handle = handle, .device = device};
    pool_count = index < count ? count : count + 1;
    return &pools[index];
}

static struct pool *known_pool(cu_handle handle)
{
    const struct entry *entry = table_find(&numbers, (uintptr_t)handle);
    return entry ? &pools[entry->owner] : NULL;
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
        if (DRIVER(cuDeviceGetDefaultMemPool)(&candidate, ordinal) == CU_OK && candidate == handle)
            pool = add_pool(handle, device_for_ordinal(ordinal));
    }
    return pool;
}

static uint64_t read_size(const struct pool *pool, int attribute, uint64_t fallback_bytes)
{
    uint64_t bytes = 0;
    int mode = driver_relax_capture();
    cu_result result = DRIVER(cuMemPoolGetAttribute)(pool->handle, attribute, &bytes);
    driver_restore_capture(mode);
    return result == CU_OK ? bytes : fallback_bytes;
}

static void trim_pool(const struct pool *pool)
{
    int mode = driver_relax_capture();
    DRIVER(cuMemPoolTrimTo)(pool->handle, 0);
    driver_restore_capture(mode);
}

static void reread(struct pool *pool)
{
    uint64_t old_bytes = pool->charged_bytes;
    bool is_empty = !pool->live_count; /* read once: a free lowers it without our lock */
    uint64_t fallback_bytes = is_empty ? 0 : old_bytes;
    pool->charged_bytes =
        pool->handle ? read_size(pool, CU_POOL_RESERVED_BYTES, fallback_bytes) : fallback_bytes;
    shares_follow(pool->device, old_bytes, pool->charged_bytes);
    if (pool->charged_bytes != old_bytes)
        account_announce_footprint(pool->device);
    if (!pool->handle && is_empty)
        pool->device = NULL;
}

void pools_collect(bool trim)
{
    if (!atomic_load(&pool_count))
        return;
    take_lock();
    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        if (!pool->device || !pool->charged_bytes || pool == holder.growing)
            continue;
        if (trim && pool->handle)
            trim_pool(pool);
        reread(pool);
    }
    give_lock();
}

void pools_note_freed(uint32_t pool_number)
{
    atomic_fetch_sub(&pools[pool_number].live_count, 1);
}

static uint64_t growth_of(const struct pool *pool, uint64_t fallback_bytes)
{
    uint64_t bytes = read_size(pool, CU_POOL_RESERVED_BYTES, pool->charged_bytes + fallback_bytes);
    return bytes > pool->charged_bytes ? bytes - pool->charged_bytes : 0;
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

/* The driver may keep what is freed here until the next synchronisation; it stays charged. */
static void undo(const struct pool_call *call, const struct pool *pool)
{
    int mode = driver_relax_capture();
    NEXT(cuMemFreeAsync)(*call->address, driver_stream(call->stream, call->per_thread));
    driver_restore_capture(mode);
    *call->address = 0;
    trim_pool(pool);
}

static cu_result grow(struct request *request, struct pool *pool, const struct pool_call *call)
{
    uint64_t used_bytes = read_size(pool, CU_POOL_USED_BYTES, pool->charged_bytes);
    uint64_t idle_bytes = pool->charged_bytes > used_bytes ? pool->charged_bytes - used_bytes : 0;
    uint64_t least_bytes = call->bytes > idle_bytes ? round_to_pages(call->bytes - idle_bytes) : 0;
    if (!account_reserve(request, least_bytes))
        return account_refuse(request);
    cu_result result = ACCOUNT_CALL(request, call_driver(call));
    if (result)
        return result;

    /* A pool grows in steps. The unused end of one may be all that is over the limit. */
    uint64_t growth_bytes = growth_of(pool, least_bytes);
    bool fits = growth_bytes <= least_bytes || account_reserve(request, growth_bytes);
    if (!fits) {
        trim_pool(pool);
        growth_bytes = growth_of(pool, least_bytes);
        fits = account_reserve(request, growth_bytes);
    }
    if (fits && growth_bytes < request->reserved_bytes) {
        shares_unreserve(pool->device, request->reserved_bytes - growth_bytes);
        request->reserved_bytes = growth_bytes;
    }
    struct entry record = {*call->address, call->bytes, (uint32_t)(pool - pools), ADDRESS_POOLED,
                           (uint16_t)pool->device->index};
    if (!fits || addresses_grant(request, &record)) {
        undo(call, pool);
        return fits ? account_abandon(request) : account_refuse(request);
    }
    atomic_fetch_add(&pool->live_count, 1);
    pool->charged_bytes += growth_bytes;
    return CU_OK;
}

cu_result pools_allocate(cu_address *address, size_t bytes, const cu_handle *named,
                         cu_handle stream, bool per_thread)
{
    struct pool_call call = {address, bytes, named, stream, per_thread};
    const struct device *stream_device = context_device_of_stream(stream);
    cu_handle handle = named ? *named : NULL;
    if (!named && stream_device)
        DRIVER(cuDeviceGetMemPool)(&handle, stream_device->ordinal);
    take_lock();
    struct pool *pool = address && bytes ? find_pool(handle) : NULL;
    give_lock();
    if (!pool)
        return call_driver(&call);

    struct request request;
    if (account_begin(&request, named ? "cuMemAllocFromPoolAsync" : "cuMemAllocAsync", pool->device,
                      bytes))
        return CU_OUT_OF_MEMORY;
    /* Under capture this makes a node, whose memory is charged when its graph is launched. */
    if (driver_is_capturing(driver_stream(stream, per_thread)))
        return call_driver(&call);

    account_before_lock();
    take_lock();
    reread(pool);
    holder.growing = pool;
    cu_result result = grow(&request, pool, &call);
    holder.growing = NULL;
    reread(pool);
    give_lock();
    return result;
}

/* Managed pools may name no device; they are charged to the current one, as managed memory is. */
static cu_result register_pool(cu_result result, const cu_handle *handle,
                               const struct cu_location *location, int type, bool is_created)
{
    if (result != CU_OK)
        return result;
    bool managed = type == CU_ALLOCATION_MANAGED;
    struct device *device = location->type == CU_LOCATION_DEVICE ? device_for_ordinal(location->id)
                            : managed                            ? device_current()
                                                                 : NULL;
    if (device && managed)
        atomic_fetch_add(&device->uncharged_count, 1);
    take_lock();
    if (device && !(managed && process_settings.ignore_managed) && !known_pool(*handle))
        add_pool(*handle, device)->is_created = is_created;
    give_lock();
    return CU_OK;
}

cu_result hook_cuMemPoolCreate(cu_handle *pool, const struct cu_pool_properties *properties)
{
    cu_result result = NEXT(cuMemPoolCreate)(pool, properties);
    return result ? result
                  : register_pool(result, pool, &properties->location, properties->type, true);
}

cu_result hook_cuMemGetDefaultMemPool(cu_handle *pool, struct cu_location *location, int type)
{
    return register_pool(NEXT(cuMemGetDefaultMemPool)(pool, location, type), pool, location, type,
                         false);
}

cu_result hook_cuMemGetMemPool(cu_handle *pool, struct cu_location *location, int type)
{
    return register_pool(NEXT(cuMemGetMemPool)(pool, location, type), pool, location, type, false);
}

cu_result hook_cuMemPoolTrimTo(cu_handle pool, size_t keep_bytes)
{
    cu_result result = NEXT(cuMemPoolTrimTo)(pool, keep_bytes);
    pools_collect(false);
    return result;
}

/* Its size is about to be read for the last time, so no synchronisation may change it after. */
static void freeze(struct pool *pool)
{
    if (!pool->is_created)
        return; /* the driver will refuse to destroy it */
    int mode = driver_relax_capture();
    DRIVER(cuMemPoolSetAttribute)(pool->handle, CU_POOL_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX});
    driver_restore_capture(mode);
    trim_pool(pool);
    reread(pool);
}

cu_result hook_cuMemPoolDestroy(cu_handle handle)
{
    take_lock();
    struct pool *pool = known_pool(handle);
    if (pool)
        freeze(pool);
    cu_result result = NEXT(cuMemPoolDestroy)(handle);
    if (pool && result == CU_OK) {
        table_remove(&numbers, table_find(&numbers, (uintptr_t)handle));
        pool->handle = NULL;
        reread(pool);
    }
    give_lock();
    return result;
}
