/* Reads how much of a card this process holds beyond its allocations.
 *
 * Every figure on offer may include neighbours, who allocate while we make a context or load code.
 * A reading is given only where there is evidence that it is ours alone. */
#pragma once

#include "shim/state/device.h"

/* What the card looked like before a context was made. All zero if nobody looked. */
struct meter_start {
    bool has_looked, has_free;
    uint64_t free_bytes;
    unsigned member_count;
    struct nvml_list processes;
    cu_handle context; /* once it is made, if it may not be current */
};

/* Around the making of a context. In between, our ledgers say that we are making one. */
void meter_before_context(struct device *device, struct meter_start *start);
void meter_after_context(struct device *device);

/* What the new context costs, and how that is known. OVERHEAD_UNKNOWN if it is not. */
enum overhead_method meter_context(struct device *device, const struct meter_start *start,
                                   uint64_t *cost_bytes);

/* Whether NVML lists a process that is certainly this one. */
bool meter_is_exact(const struct device *device);

/* Then: the whole overhead. False while allocations are changing, or cannot be subtracted. */
bool meter_exactly(struct device *device, uint64_t *bytes);

/* What the card looked like before a call that may load code. */
struct meter_load {
    struct device *device; /* NULL if nothing is to be measured */
    uint64_t free_bytes;
    unsigned member_count;
};

/* These need the device's context to be current. */
struct meter_load meter_before_load(struct device *device);

/* How far the card's free memory has fallen since, whoever took it. */
int64_t meter_taken_since(const struct meter_load *before);

/* Where the meter is not exact: the whole overhead after that call. */
bool meter_after_load(const struct meter_load *before, int64_t taken_bytes, uint64_t *bytes);

/* NVML may or may not count memory imported from another process as ours. So while there is any,
 * meter_exactly follows only the changes between two readings with no import in between. */
void meter_import_begins(void);
void meter_import_ends(int count_change);

/* Whether the next reading will only mark where to follow from. */
bool meter_needs_mark(const struct device *device);
