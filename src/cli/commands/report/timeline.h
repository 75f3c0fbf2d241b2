/* Memory over time in a fixed number of slices, however long the trace, and its picture. */
#pragma once

#include "cli/trace/uses.h"

enum {
    TIMELINE_SLICES = 1024,
    TIMELINE_LABELS = 100,
};

/* The highest values in a slice, so that no spike is lost. */
struct timeline_slice {
    uint64_t requested_bytes, footprint_bytes, refusals;
    /* The moment with most tensors. As in a census, their roles are added as they go. */
    struct timeline_sample {
        uint64_t item;
        struct level level;
        struct roles roles;
    } sample;
};

/* All zero is empty. */
struct timeline {
    unsigned shift; /* a slice lasts 2^shift ns */
    size_t last;
    uint64_t last_request_ns;
    struct timeline_slice now, slices[TIMELINE_SLICES];
    size_t label_count;
    struct timeline_label {
        uint64_t time_ns;
        char *text;
    } labels[TIMELINE_LABELS]; /* the first that the program logged */
};

/* Has `uses` tell an empty timeline of each tensor as it goes. */
void timeline_init(struct timeline *timeline, struct uses *uses);

/* Applies the item to `uses` as well. */
void timeline_apply(struct timeline *timeline, struct uses *uses, const struct reader_item *item);
void timeline_free(struct timeline *timeline);

/* `limit_bytes` is 0 for no line. The page's classes style it. */
void timeline_write_svg(FILE *out, const struct timeline *timeline, const struct uses *uses,
                        uint64_t limit_bytes);
