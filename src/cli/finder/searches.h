/* Runs searches to their ends, as one workload of the scheduler's. */
#pragma once

#include "cli/finder/search.h"

struct searches {
    struct search **items; /* in the order in which they are to begin */
    size_t count;
    const char *folder; /* for the warm parents' log */
    /* Either may be NULL. The first opens a search, and the second hears that one has closed. */
    bool (*open)(void *context, struct search *search);
    void (*closed)(void *context, struct search *search);
    void *context;
};

/* Afterwards nothing runs, and all are closed: after an interrupt, some unfinished or not begun. */
void searches_run(const struct searches *queue);
