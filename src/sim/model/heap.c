#include "sim/model/heap.h"

#include "sim/base/object.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SHARED_MOST_BYTES SIM_MIB
#define ARENA_BYTES (4096 * SIM_MIB)
#define UNBACKED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

struct heap heap_of_addresses = {.device = DEVICE_HOST};

/* Ranges come in powers of two and are kept for reuse, so a steady program makes no system call
 * and sees its addresses come round again, as on a real card. */
static struct extent *spare_ranges[64];

static unsigned order_of(uint64_t bytes)
{
    return 64 - __builtin_clzll(bytes - 1);
}

static uint64_t reserve(uint64_t bytes)
{
    void *start = mmap(NULL, bytes + PAGE_BYTES, PROT_NONE, UNBACKED, -1, 0);
    return start == MAP_FAILED ? 0 : round_up((uintptr_t)start, PAGE_BYTES);
}

static uint64_t new_range(uint64_t bytes)
{
    static uint64_t arena_next, arena_end;
    if (bytes > ARENA_BYTES / 4)
        return reserve(bytes);
    if (arena_end - arena_next < bytes) {
        arena_next = reserve(ARENA_BYTES);
        arena_end = arena_next ? arena_next + ARENA_BYTES : 0;
    }
    return arena_next ? (arena_next += bytes) - bytes : 0;
}

bool heap_set_host_access(uint64_t start, uint64_t bytes, bool allowed)
{
    return mmap((void *)start, bytes, allowed ? PROT_READ | PROT_WRITE : PROT_NONE,
                UNBACKED | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void give_pages(struct extent *pages)
{
    if (pages->heap->host_access)
        heap_set_host_access(pages->start, pages->bytes, false);
    device_give(pages->heap->device, pages->heap->use, pages->bytes);
    pages->after = spare_ranges[order_of(pages->bytes)];
    spare_ranges[order_of(pages->bytes)] = pages;
}

static CUresult take_pages(struct heap *heap, uint64_t bytes, struct extent **result)
{
    TRY(device_take(heap->device, heap->use, bytes));
    unsigned order = order_of(bytes);
    struct extent *pages = spare_ranges[order];
    uint64_t start = pages ? pages->start : new_range((uint64_t)1 << order);
    if (!start) {
        device_give(heap->device, heap->use, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (pages)
        spare_ranges[order] = pages->after;
    else
        pages = object_calloc(1, sizeof *pages);
    *pages = (struct extent){.heap = heap, .start = start, .bytes = bytes};
    if (heap->host_access && !heap_set_host_access(start, bytes, true)) {
        give_pages(pages);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *result = pages;
    return CUDA_SUCCESS;
}

static void add_gap(struct extent *gap)
{
    gap->is_gap = true;
    tree_insert(&gap->heap->gaps, &gap->by_size, gap->bytes);
}

static void remove_gap(struct extent *gap)
{
    gap->is_gap = false;
    tree_remove(&gap->heap->gaps, &gap->by_size);
}

CUresult heap_take(struct heap *heap, uint64_t bytes, struct extent **extent)
{
    if (bytes > MOST_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (bytes > SHARED_MOST_BYTES)
        return take_pages(heap, round_up(bytes, PAGE_BYTES), extent);
    bytes = round_up(bytes, HEAP_SPACING_BYTES);
    struct extent *taken = (struct extent *)tree_at_least(heap->gaps, bytes);
    if (taken)
        remove_gap(taken);
    else
        TRY(take_pages(heap, PAGE_BYTES, &taken));
    if (taken->bytes > bytes) {
        struct extent *rest = object_calloc(1, sizeof *rest);
        *rest = *taken;
        rest->start += bytes;
        rest->bytes -= bytes;
        rest->before = taken;
        if (rest->after)
            rest->after->before = rest;
        taken->after = rest;
        taken->bytes = bytes;
        add_gap(rest);
    }
    *extent = taken;
    return CUDA_SUCCESS;
}

static void absorb_next(struct extent *extent)
{
    struct extent *next = extent->after;
    extent->bytes += next->bytes;
    extent->after = next->after;
    if (next->after)
        next->after->before = extent;
    free(next);
}

void heap_give(struct extent *extent)
{
    if (extent->after && extent->after->is_gap) {
        remove_gap(extent->after);
        absorb_next(extent);
    }
    if (extent->before && extent->before->is_gap) {
        extent = extent->before;
        remove_gap(extent);
        absorb_next(extent);
    }
    if (extent->before || extent->after)
        add_gap(extent);
    else
        give_pages(extent);
}
