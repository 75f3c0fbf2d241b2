/* Reads ledgers for the commands: a copy of what one says now, and the ledgers in a folder. */
#pragma once

#include "common/ledger_file.h"

#include <jansson.h>

struct device_usage {
    int index; /* in the ledger, for its cells */
    struct uuid uuid;
    uint64_t total_bytes; /* the real card's */
    uint64_t limit_bytes; /* a group's quota, or a job's lowest limit; 0 for none */
    uint64_t used_bytes;  /* by living processes */
    uint64_t peak_bytes;
    uint64_t overhead_bytes; /* the part of the peak that was context and modules */
    enum overhead_method overhead_method;
};

/* See struct ledger_totals for the counts. */
struct usage {
    uint64_t processes, allocations, refusals, driver_refusals, injected, left_refused, rules_fired;
    unsigned device_count;
    struct device_usage devices[LEDGER_DEVICES];
};

/* Clears dead members' slots first. */
void usage_read(const struct ledger_file *file, struct usage *usage);

/* The device with the highest peak, or NULL if none was used. */
const struct device_usage *usage_busiest(const struct usage *usage);

/* The "devices" array of a command's JSON. */
json_t *usage_devices_json(const struct usage *usage);

/* Calls `visit` for each file in `folder` that is named like a ledger, in order of name. A missing
 * folder is an empty one. */
int usage_each_place(const char *folder, void (*visit)(const struct place *, void *), void *context,
                     struct error *error);
