/* Ranges of addresses that never overlap, each found in constant time by any address in it.
 * The caller locks them. */
#pragma once

#include "shim/base/table.h"

/* All zero is empty. */
struct mappings {
    struct table ranges;   /* start -> length; the owner is the caller's */
    struct table anchors;  /* anchor_of a range -> its start, where the two differ */
    uint64_t size_classes; /* bit N: some length has been at least 2^N, and under twice that */
};

/* False if the host is out of memory. */
bool mappings_put(struct mappings *mappings, struct entry range);

/* Removes the range that starts there into `taken`, if there is one. */
bool mappings_take(struct mappings *mappings, uint64_t start, struct entry *taken);

/* The range that holds an address, or NULL. */
const struct entry *mappings_holding(const struct mappings *mappings, uint64_t address);

/* The lowest range that overlaps these addresses, or NULL. It searches if none holds `start`. */
const struct entry *mappings_first_in(const struct mappings *mappings, uint64_t start,
                                      uint64_t end);
