/* Runs searches to their ends, on one set of jobs and from one set of warm parents. */
#pragma once

#include "cli/finder/search.h"

struct queue {
    struct search **searches; /* in the order in which they are to begin */
    size_t count;
    const char *folder; /* for the warm parents' log */
    /* Either may be NULL. The first opens a search, and the second hears that one has closed. */
    bool (*open)(void *context, struct search *search);
    void (*closed)(void *context, struct search *search);
    void *context;
};

/* Afterwards nothing runs, and all are closed: after an interrupt, some unfinished or not begun. */
void scheduler_run(const struct queue *queue);
