/* A memory ceiling as it is written: one for every device, or a list by ordinal or UUID. */
#pragma once

#include "common/size.h"
#include "common/uuid.h"

#define LIMIT_NONE UINT64_MAX
enum {
    LIMIT_MAX_ENTRIES = 64
};

struct limit_entry {
    struct amount amount;
    int ordinal; /* -1 if the device is named by UUID */
    unsigned uuid_digits;
    struct uuid uuid;
};

/* All zero means no limit. */
struct limit {
    struct amount others; /* for devices that no entry names */
    unsigned entry_count;
    struct limit_entry entries[LIMIT_MAX_ENTRIES];
};

/* "8G", "12.5%", "0=8G,1=4G", "GPU-<uuid>=8G"; in a list, a bare size covers the other devices. */
int limit_parse(struct span text, struct limit *limit, struct error *error);

bool limit_entry_names(const struct limit_entry *entry, int ordinal, const struct uuid *uuid);

/* The ceiling for one device, or LIMIT_NONE. `ordinal` is -1 for a device the program cannot see.
 */
uint64_t limit_for(const struct limit *limit, int ordinal, const struct uuid *uuid,
                   uint64_t total_bytes);

static inline bool limit_is_set(const struct limit *limit)
{
    return limit->entry_count || amount_is_set(limit->others);
}
