/* Exported descriptors. On a card each is an open of /dev/nvidiactl, so all have the same inode. */
#pragma once

#include "sim/base/basics.h"

/* What an importer learns. */
struct shareable {
    uint64_t bytes;
    int card; /* -1 for host memory */
    unsigned location_type, usage;
};

/* Returns the host's descriptor, or -1. `*watch` is one of ours, for shareable_is_open. */
int shareable_make(struct shareable shareable, int *watch);

/* Whether any process still has a copy of the descriptor. If not, the watch is over. */
bool shareable_is_open(int watch);

bool shareable_read(int file, struct shareable *shareable);
