/* What would lower a rank's memory, and by how much. The figures are trace/replay.h's. */
#pragma once

#include "cli/trace/rank.h"

enum {
    SAVINGS_MAX = 12
};

struct savings {
    size_t count;
    struct saving {
        const char *kind;
        char *message;
        uint64_t bytes; /* off the peak, or off what was held at a failure */
    } items[SAVINGS_MAX];
};

/* Largest first. `copies` is the number of processes that hold the same optimizer state. */
struct savings savings_find(const struct rank *rank, size_t copies);
void savings_free(struct savings *savings);
