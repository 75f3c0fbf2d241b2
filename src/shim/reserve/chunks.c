#include "shim/reserve/chunks.h"

/* Resizing a piece leaves it open to neighbours for an instant, so pieces are small. */
#define LEAST_CHUNK_BYTES (32 * MIB)

void chunks_init(struct chunks *chunks, struct device *device, uint64_t most_bytes)
{
    uint64_t chunk_bytes = round_to_pages(most_bytes / CHUNKS_MOST + 1);
    chunks->device = device;
    chunks->chunk_bytes = chunk_bytes > LEAST_CHUNK_BYTES ? chunk_bytes : LEAST_CHUNK_BYTES;
    chunks->count = 0;
}

/* The total changes before the driver's does, so that a measurement of overhead that overlaps
 * either call sees the change and is discarded. */
static void drop_last(struct chunks *chunks)
{
    atomic_store(&chunks->device->ballast_bytes, --chunks->count * chunks->chunk_bytes);
    DRIVER(cuMemRelease)(chunks->handles[chunks->count]);
}

static cu_result add(struct chunks *chunks, uint64_t bytes)
{
    struct device *device = chunks->device;
    struct cu_allocation_properties properties = {
        .type = CU_ALLOCATION_PINNED, .location = {CU_LOCATION_DEVICE, device->ordinal}};
    atomic_fetch_add(&device->ballast_bytes, bytes);
    cu_result result = DRIVER(cuMemCreate)(&chunks->handles[chunks->count], bytes, &properties, 0);
    if (result == CU_OK)
        chunks->count++;
    else
        atomic_fetch_sub(&device->ballast_bytes, bytes);
    return result;
}

static cu_result grow(struct chunks *chunks, uint64_t bytes)
{
    const counter *total_bytes = &chunks->device->ballast_bytes;
    uint64_t short_bytes = *total_bytes % chunks->chunk_bytes;
    if (short_bytes)
        drop_last(chunks);
    while (*total_bytes < bytes && chunks->count < CHUNKS_MOST) {
        uint64_t missing_bytes = bytes - *total_bytes;
        cu_result result = add(chunks, lesser(missing_bytes, chunks->chunk_bytes));
        if (result != CU_OK && short_bytes)
            add(chunks, short_bytes);
        if (result != CU_OK)
            return result;
        short_bytes = 0;
    }
    return CU_OK;
}

cu_result chunks_resize(struct chunks *chunks, uint64_t bytes)
{
    struct device *device = chunks->device;
    if (device->ballast_bytes == bytes)
        return CU_OK;
    atomic_fetch_add(&device->uncharged_count, 1);
    struct own_calls own = driver_begin_own_calls();
    while (device->ballast_bytes > bytes)
        drop_last(chunks);
    cu_result result = device->ballast_bytes < bytes ? grow(chunks, bytes) : CU_OK;
    driver_end_own_calls(own);
    atomic_fetch_sub(&device->uncharged_count, 1);
    return result;
}
