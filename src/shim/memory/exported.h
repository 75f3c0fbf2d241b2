/* The descriptors through which blocks of memory were exported, and whether they are still open.
 * The caller locks them. */
#pragma once

#include "shim/base/table.h"

/* All zero is empty. */
struct exported {
    struct table descriptors; /* 1 + descriptor -> its identity; the owner is its block */
    struct table stacks;      /* for each block, the descriptors that it may still have */
    unsigned count;
};

void exported_add(struct exported *exported, int fd, uint32_t block);

/* The block that this descriptor exports, or 0 if it is not one that we made. */
uint32_t exported_block(const struct exported *exported, int fd);

/* Whether any descriptor of a block is open. It forgets those that it finds closed. */
bool exported_keeps(struct exported *exported, uint32_t block);
