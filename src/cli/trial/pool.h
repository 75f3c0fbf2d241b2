/* Drives any number of trials side by side, and ends each when it is done or out of time. */
#pragma once

#include "cli/trial/executor.h"

/* All zero is empty, and an empty one holds no memory. */
struct pool {
    struct trial_run **runs; /* oldest first */
    size_t count;
};

/* Returns 0, or the `start_code` in the run's `seen`: it is then over, and not in the pool. */
int pool_start(struct pool *pool, struct trial_run *run);

/* Sleeps for a moment at most, and moves every trial on. Takes out and returns one that is over, or
 * NULL. An interrupt stops them all. */
struct trial_run *pool_turn(struct pool *pool);
