#include "cli/trace/heap.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* PyTorch's, from c10/cuda/CUDACachingAllocator.cpp */
#define LARGEST_SMALL_BYTES MIB
#define SMALL_SEGMENT_BYTES (2 * MIB)
#define PAGE_BYTES (20 * MIB)

enum {
    MOST_HOLES = 4096, /* each tensor looks through them, so the rest are taken to stay unused */
};

struct heap_hole {
    uint64_t start, bytes;
};

static void remove_hole(struct heap *heap, size_t at)
{
    memmove(heap->holes + at, heap->holes + at + 1,
            (--heap->hole_count - at) * sizeof *heap->holes);
}

static bool joins_next(const struct heap *heap, size_t at)
{
    return at + 1 < heap->hole_count &&
           heap->holes[at].start + heap->holes[at].bytes == heap->holes[at + 1].start;
}

static void add_hole(struct heap *heap, struct heap_hole hole)
{
    heap->holes = xgrow(heap->holes, heap->hole_count, &heap->hole_capacity, sizeof hole);
    size_t at = heap->hole_count++;
    for (; at && heap->holes[at - 1].start > hole.start; at--)
        heap->holes[at] = heap->holes[at - 1];
    heap->holes[at] = hole;
    for (size_t first = at + 1; first-- && first + 1 >= at;) {
        if (joins_next(heap, first)) {
            heap->holes[first].bytes += heap->holes[first + 1].bytes;
            remove_hole(heap, first + 1);
        }
    }
    if (heap->hole_count > MOST_HOLES)
        remove_hole(heap, 0);
}

/* The hole at the top can grow, so it counts as the largest. */
static struct heap_hole *find_hole(struct heap *heap, uint64_t bytes)
{
    struct heap_hole *best = NULL;
    uint64_t top_hole_bytes = 0;
    for (size_t i = 0; i < heap->hole_count; i++) {
        struct heap_hole *hole = &heap->holes[i];
        if (hole->start + hole->bytes == heap->top_bytes)
            top_hole_bytes = hole->bytes;
        else if (hole->bytes >= bytes && (!best || hole->bytes < best->bytes))
            best = hole;
    }
    if (best)
        return best;
    uint64_t more_bytes = roundup(excess(bytes, top_hole_bytes), PAGE_BYTES);
    add_hole(heap, (struct heap_hole){heap->top_bytes, more_bytes});
    heap->top_bytes += more_bytes;
    return &heap->holes[heap->hole_count - 1];
}

static void place(struct heap *heap, uint64_t address, uint64_t bytes)
{
    struct heap_hole *best = find_hole(heap, bytes);
    struct heap_hole *block = xchecked(malloc(sizeof *block));
    *block = (struct heap_hole){best->start, bytes};
    map_get(&heap->blocks, address, 0)->pointer = block;
    best->start += bytes;
    if (!(best->bytes -= bytes))
        remove_hole(heap, (size_t)(best - heap->holes));
}

static void release(struct heap *heap, uint64_t address)
{
    struct map_entry *entry = map_find(&heap->blocks, address, 0);
    struct heap_hole *block = entry ? entry->pointer : NULL;
    if (!block)
        return;
    struct map_entry *segment = map_find(&heap->segments, address, 0);
    if (segment && block->bytes + SMALL_SEGMENT_BYTES > segment->value)
        map_get(&heap->empty_segments, address, 0)->value = segment->value;
    add_hole(heap, *block);
    map_remove(&heap->blocks, entry);
    free(block);
}

static void forget_empty(struct heap *heap, uint64_t address)
{
    struct map_entry *entry = map_find(&heap->empty_segments, address, 0);
    if (entry)
        map_remove(&heap->empty_segments, entry);
}

/* Each stream and each CUDA graph has a cache of its own, with expandable segments too. The trace
 * shows that only when a segment is taken although an empty one would have done. */
static void add_segment(struct heap *heap, uint64_t address, uint64_t bytes)
{
    if (bytes <= SMALL_SEGMENT_BYTES) {
        heap->small_bytes += bytes;
        heap->most_small_bytes = MAX(heap->most_small_bytes, heap->small_bytes);
    }
    if (!heap->empty_segments.count) /* or its empty places would be searched */
        map_free(&heap->empty_segments);
    for (struct map_entry *entry = NULL; bytes > SMALL_SEGMENT_BYTES && !heap->has_pools &&
                                         (entry = map_next(&heap->empty_segments, entry));)
        heap->has_pools = entry->value >= bytes;
    map_get(&heap->segments, address, 0)->value = bytes;
}

static uint64_t partial_page_bytes(const struct heap *heap)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->hole_count; i++) {
        struct heap_hole hole = heap->holes[i];
        bytes += hole.bytes - excess((hole.start + hole.bytes) / PAGE_BYTES * PAGE_BYTES,
                                     roundup(hole.start, PAGE_BYTES));
    }
    return bytes;
}

void heap_note(struct heap *heap, const struct reader_item *item, bool is_cache)
{
    uint64_t address = item->event.key, bytes = item->event.bytes;
    if (item->type == TRACE_TENSOR_MADE || item->type == TRACE_TENSOR_FREED)
        release(heap, address);
    struct map_entry *segment;
    if (item->type == TRACE_TENSOR_MADE && bytes > LARGEST_SMALL_BYTES) {
        forget_empty(heap, address);
        place(heap, address, bytes);
    } else if (item->type == TRACE_TENSOR_REFUSED) {
        heap->stuck_bytes = partial_page_bytes(heap);
    } else if (item->type == TRACE_GRANTED && is_cache) {
        add_segment(heap, address, bytes);
    } else if (item->type == TRACE_FREED && (segment = map_find(&heap->segments, address, 0))) {
        heap->small_bytes -= segment->value <= SMALL_SEGMENT_BYTES ? segment->value : 0;
        map_remove(&heap->segments, segment);
        forget_empty(heap, address);
    }
}

uint64_t heap_peak_bytes(const struct heap *heap)
{
    return heap->top_bytes + heap->most_small_bytes;
}

void heap_free(struct heap *heap)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->blocks, entry));)
        free(entry->pointer);
    map_free(&heap->blocks);
    map_free(&heap->segments);
    map_free(&heap->empty_segments);
    free(heap->holes);
    heap->holes = NULL;
    heap->hole_count = heap->hole_capacity = 0;
}
