/* Bytes or counts, by the site that they belong to. */
#pragma once

#include "cli/trace/sites.h"

struct site_amount {
    struct site *site;
    uint64_t amount;
};

/* All zero is empty. */
struct site_amounts {
    struct site_amount *items;
    size_t count, capacity;
    uint64_t total;
};

/* Keeps the largest first, and leaves `total` to the caller. */
void amounts_add(struct site_amounts *amounts, struct site *site, uint64_t amount);
