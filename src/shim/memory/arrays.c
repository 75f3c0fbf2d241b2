#include "shim/memory/arrays.h"

#include "shim/memory/handles.h"

static PER_PROCESS struct lock arrays_lock;
static PER_PROCESS struct table arrays;

void arrays_release(const struct entry *record)
{
    if (record->value)
        account_release(&devices[record->device], SPACE_ARRAY, record->key, record->value,
                        round_to_pages(record->value));
    else
        handles_release_array((cu_handle)record->key);
}

/* A handle that the driver gives out again belonged to a context that has just ended. */
bool arrays_put(struct entry record)
{
    struct entry stale;
    lock_take(&arrays_lock);
    bool was_known = table_take(&arrays, record.key, &stale);
    bool kept = table_put(&arrays, record);
    lock_give(&arrays_lock);
    if (was_known)
        arrays_release(&stale);
    return kept;
}

bool arrays_take(cu_handle array, struct entry *record)
{
    return table_take_under(&arrays, &arrays_lock, (uintptr_t)array, record);
}

void arrays_release_owner(uint32_t owner)
{
    table_drain(&arrays, &arrays_lock, table_is_owned_by, owner, arrays_release);
}

/* The driver tells the size only of an array that has no memory yet, so we make such a twin. */
static uint64_t ask_driver(const struct cu_array_3d *shape, unsigned levels, cu_device device)
{
    struct cu_array_3d deferred = *shape;
    deferred.flags |= CU_ARRAY_DEFERRED;
    struct cu_array_requirements needs = {0};
    cu_handle twin;
    struct own_calls own = driver_begin_own_calls();
    if (levels && driver_has(FN_cuMipmappedArrayGetMemoryRequirements) &&
        DRIVER(cuMipmappedArrayCreate)(&twin, &deferred, levels) == CU_OK) {
        DRIVER(cuMipmappedArrayGetMemoryRequirements)(&needs, twin, device);
        DRIVER(cuMipmappedArrayDestroy)(twin);
    } else if (!levels && driver_has(FN_cuArrayGetMemoryRequirements) &&
               DRIVER(cuArray3DCreate_v2)(&twin, &deferred) == CU_OK) {
        DRIVER(cuArrayGetMemoryRequirements)(&needs, twin, device);
        DRIVER(cuArrayDestroy)(twin);
    }
    driver_end_own_calls(own);
    return needs.bytes;
}

/* The plain formats by their CUarray_format values. Packed and compressed ones take no more than
 * two bytes a channel. */
static uint64_t channel_bytes(int format)
{
    switch (format) {
    case 0x01: /* 8-bit integers */
    case 0x08:
        return 1;
    case 0x03: /* 32-bit integers, and float */
    case 0x0a:
    case 0x20:
        return 4;
    default:
        return 2;
    }
}

static uint64_t times_extent(uint64_t bytes, size_t extent, unsigned level)
{
    uint64_t count = extent >> level ? extent >> level : 1;
    return __builtin_mul_overflow(bytes, count, &bytes) || bytes > SIZE_MAX_BYTES ? SIZE_MAX_BYTES
                                                                                  : bytes;
}

static uint64_t estimate(const struct cu_array_3d *shape, unsigned levels)
{
    bool depth_is_layers = shape->flags & (CU_ARRAY_LAYERED | CU_ARRAY_CUBEMAP);
    uint64_t total_bytes = 0;
    for (unsigned level = 0; level < (levels ? levels : 1) && level < 32; level++) {
        uint64_t bytes = times_extent(channel_bytes(shape->format), shape->channels, 0);
        bytes = times_extent(times_extent(bytes, shape->width, level), shape->height, level);
        total_bytes += times_extent(bytes, shape->depth, depth_is_layers ? 0 : level);
    }
    return total_bytes;
}

uint64_t arrays_size(const struct cu_array_3d *shape, unsigned levels, cu_device device)
{
    uint64_t bytes = ask_driver(shape, levels, device);
    return bytes ? bytes : estimate(shape, levels);
}
