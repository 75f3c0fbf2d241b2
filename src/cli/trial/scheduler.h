/* Keeps as many trials going as the host has room for, from one set of warm parents. What they are
 * is up to a workload: the searches of `find` and `sweep`, or the cases of `torture`. */
#pragma once

#include "cli/trial/pool.h"

enum {
    SCHEDULER_MOST_BY_DEFAULT = 64
};

/* The workload zeroes it and sets the first three, before its first trial. */
struct scheduler {
    size_t most;
    bool is_by_default; /* `most` counts processors, of which each process takes one */
    struct warm *warm;  /* or NULL */

    struct pool pool;
    uint64_t host_bytes;                   /* available while no trial runs */
    uint64_t trial_bytes, trial_processes; /* the most that any trial has had on the host */
    uint64_t looked_ns;
};

/* Each is given `context`. */
struct workload {
    /* Starts what it wants and has room for. False once nothing runs and nothing is left. */
    bool (*fill)(void *context);
    /* After each turn of the pool in which no trial ended; may be NULL. */
    void (*follow)(void *context);
    /* The host is short of memory, and this trial is being stopped for the others. */
    void (*give_way)(void *context, struct trial_run *run);
    void (*take_in)(void *context, struct trial_run *run);
    void *context;
};

/* One for each processor if the trials cannot meet, on a card or in a file; or else 1. */
size_t scheduler_default_most(const struct guard_options *guard);

/* Whether simulated trials would be added up in one ledger, since their cards have one name. */
bool scheduler_would_share_ledger(const struct guard_options *guard);

/* Whether one more trial may start. If the host's memory lowers `most`, `why_held` says so. */
bool scheduler_has_room(struct scheduler *scheduler, struct error *why_held);

/* Before a run goes into the scheduler's pool. */
void scheduler_prepare(const struct scheduler *scheduler, struct trial_run *run, bool starts_cold);

/* Afterwards nothing runs, and the warm parents are closed. */
void scheduler_run(struct scheduler *scheduler, const struct workload *workload);
