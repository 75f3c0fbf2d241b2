/* A rank's tensors laid out as PyTorch would with expandable_segments: in one range that grows by
 * pages, each in the smallest hole that holds it. That leaves holes too, so it saves less than the
 * cache's whole excess. */
#pragma once

#include "cli/trace/decode.h"

/* All zero is empty. */
struct heap {
    struct map blocks, segments; /* by the address that each really had */
    struct map empty_segments;   /* those known to be empty, with their sizes */
    struct heap_hole *holes;     /* in order */
    size_t hole_count, hole_capacity;
    uint64_t top_bytes;
    uint64_t small_bytes,
        most_small_bytes; /* in the segments for small tensors, which stay apart */
    uint64_t stuck_bytes; /* at the last refusal, in pages that were partly used */
    bool has_pools;       /* the program has several caches, so one range is no likeness of it */
};

/* `is_cache` if the item is PyTorch's request for a whole segment. */
void heap_note(struct heap *heap, const struct reader_item *item, bool is_cache);

/* What the cache would have reached. */
uint64_t heap_peak_bytes(const struct heap *heap);

/* The totals can still be read. */
void heap_free(struct heap *heap);
