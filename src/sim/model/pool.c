#include "sim/model/pool.h"

#include "sim/model/region.h"

#include <stdlib.h>

/* What one stream has freed that only it may reuse so far. */
struct withheld {
    struct withheld *next;
    struct progress until;
    uint64_t bytes;
};

static void finish_pool(struct object *object)
{
    for (struct withheld *entry = ((CUmemoryPool)object)->withheld, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
}

static const struct object_type pool_type = {sizeof(struct CUmemPoolHandle_st), finish_pool, false};
static CUmemoryPool pools;
static uint64_t free_count;

CUmemoryPool pool_new(CUdevice device)
{
    CUmemoryPool pool = object_new(&pool_type, NULL);
    pool->device = device;
    pool->addresses = (struct heap){.device = DEVICE_HOST, .host_access = device == DEVICE_HOST};
    for (size_t i = 0; i < sizeof pool->reuse / sizeof *pool->reuse; i++)
        pool->reuse[i] = 1;
    if (device != DEVICE_HOST)
        pool->access[device] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    pool->next = pools;
    return pools = pool;
}

struct pool_choice *pool_choice_for(CUdevice device)
{
    static struct pool_choice choices[1 + SIM_MAX_CARDS]; /* the first is the host's */
    struct pool_choice *choice = &choices[device - DEVICE_HOST];
    if (!choice->standard) {
        choice->standard = choice->chosen = pool_new(device);
        choice->standard->is_default = true;
    }
    return choice;
}

CUmemoryPool pool_find(CUmemoryPool handle)
{
    CUmemoryPool pool = object_find(&pool_type, handle);
    return pool && !pool->destroyed ? pool : NULL;
}

void pool_trim(CUmemoryPool pool, uint64_t keep_bytes)
{
    if (pool->destroyed && pool->busy_bytes)
        return;
    keep_bytes = pool->destroyed ? 0 : smaller(keep_bytes, pool->reserved.bytes);
    keep_bytes = round_up(larger(keep_bytes, pool->busy_bytes), POOL_STEP_BYTES);
    device_give(pool->device, VRAM_HELD, pool->reserved.bytes - keep_bytes);
    pool->reserved.bytes = keep_bytes;
    if (pool->destroyed) {
        CUmemoryPool *link = &pools;
        while (*link != pool)
            link = &(*link)->next;
        *link = pool->next;
        object_destroy(pool);
    }
}

uint64_t pool_free_count(void)
{
    return free_count;
}

static bool covers(struct progress done, struct progress wanted)
{
    return done.context == wanted.context && done.free_count >= wanted.free_count &&
           (!done.stream_id || done.stream_id == wanted.stream_id);
}

static void settle(struct progress progress, bool release)
{
    for (CUmemoryPool pool = pools, next; pool; pool = next) {
        next = pool->next;
        for (struct withheld **link = &pool->withheld, *entry; (entry = *link);) {
            if (!covers(progress, entry->until)) {
                link = &entry->next;
                continue;
            }
            pool->busy_bytes -= entry->bytes;
            *link = entry->next;
            free(entry);
        }
        bool on_device = pool->device == progress.device || pool->device == DEVICE_HOST;
        pool_trim(pool, release && on_device
                            ? pool->threshold_bytes / POOL_STEP_BYTES * POOL_STEP_BYTES
                            : UINT64_MAX);
    }
}

void pool_observe(struct progress progress)
{
    settle(progress, false);
}

void pool_synchronize(struct progress progress)
{
    settle(progress, true);
}

void pool_release_idle(CUdevice device)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        if (pool->device == device && !pool->growing && !pool->destroyed)
            pool_trim(pool, 0);
}

/* Up to `bytes` of what that stream has freed, or any stream for 0. */
static uint64_t reuse_withheld(CUmemoryPool pool, uint64_t stream_id, uint64_t bytes, bool take)
{
    uint64_t found_bytes = 0;
    for (struct withheld *entry = pool->withheld; entry; entry = entry->next) {
        if (stream_id && entry->until.stream_id != stream_id)
            continue;
        uint64_t part_bytes = smaller(entry->bytes, bytes - found_bytes);
        found_bytes += part_bytes;
        if (take)
            entry->bytes -= part_bytes;
    }
    return found_bytes;
}

static CUresult make_room(CUmemoryPool pool, uint64_t stream_id, uint64_t bytes)
{
    uint64_t busy_bytes = pool->busy_bytes + bytes - reuse_withheld(pool, stream_id, bytes, false);
    if (busy_bytes > pool->reserved.bytes) {
        uint64_t reserved_bytes = round_up(busy_bytes, POOL_STEP_BYTES);
        if (pool->most_bytes && reserved_bytes > round_up(pool->most_bytes, POOL_STEP_BYTES))
            return CUDA_ERROR_OUT_OF_MEMORY;
        pool->growing = true;
        CUresult result =
            device_take(pool->device, VRAM_HELD, reserved_bytes - pool->reserved.bytes);
        pool->growing = false;
        TRY(result);
        gauge_set(&pool->reserved, reserved_bytes);
    }
    reuse_withheld(pool, stream_id, bytes, true);
    pool->busy_bytes = busy_bytes;
    return CUDA_SUCCESS;
}

static void release_region(struct region *region)
{
    CUmemoryPool pool = region->source;
    pool->used.bytes -= region->bytes;
    pool->busy_bytes -= round_up(region->bytes, HEAP_SPACING_BYTES);
    pool_trim(pool, UINT64_MAX);
}

CUresult pool_allocate(CUmemoryPool pool, uint64_t stream_id, uint64_t bytes, CUdeviceptr *start)
{
    struct region fields = {
        .kind = REGION_POOL, .bytes = bytes, .device = pool->device, .source = pool};
    CUdeviceptr taken;
    TRY(region_allocate(&pool->addresses, fields, &taken));
    uint64_t spaced_bytes = round_up(bytes, HEAP_SPACING_BYTES);
    CUresult result = make_room(pool, stream_id, spaced_bytes);
    /* As a last resort the driver makes this stream wait for the frees of others. */
    if (result && pool->reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES])
        result = make_room(pool, 0, spaced_bytes);
    if (result) {
        object_destroy(region_starting(taken));
        return result;
    }
    region_starting(taken)->release = release_region;
    gauge_set(&pool->used, pool->used.bytes + bytes);
    return PUT(start, taken);
}

void pool_withhold(CUmemoryPool pool, struct progress stream, uint64_t bytes)
{
    struct withheld *entry = pool->withheld;
    while (entry && entry->until.stream_id != stream.stream_id)
        entry = entry->next;
    if (!entry) {
        entry = object_calloc(1, sizeof *entry);
        entry->next = pool->withheld;
        pool->withheld = entry;
    }
    stream.free_count = ++free_count;
    entry->until = stream;
    entry->bytes += bytes;
    pool->busy_bytes += bytes;
}
