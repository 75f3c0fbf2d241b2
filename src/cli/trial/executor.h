/* One running trial, and the four calls by which the pool drives it, here or on other nodes. */
#pragma once

#include "cli/process/child.h"
#include "cli/trial/request.h"
#include "cli/trial/transcript.h"
#include "cli/trial/warm.h"

struct trial_run {
    /* The caller zeroes the run and sets these. They must last until it is over. */
    const struct executor *executor;
    struct request request;
    struct transcript transcript; /* only its log */
    const char *folder;           /* for a launched trial: one that every node sees */
    bool is_held;                 /* nothing but `must_stop` ends it */
    void *owner;
    struct warm *warm; /* or NULL for a cold start */
    bool is_weighed;   /* as in struct child_spec */

    bool must_stop; /* the caller may set it at any time */

    enum {
        RUN_GOING,
        RUN_STOPPING,
        RUN_OVER
    } phase;
    struct observation seen;
    struct usage usage; /* of a trial on this machine */
    struct child child;
    struct deadline deadline; /* its times are those of awake_now_ns */
    uint64_t elapsed_ns; /* until it exited or was stopped, less the time that it was suspended */
    uint64_t pauses;     /* how often we were suspended during it; raised before `poll` */
    bool had_company;    /* another run was in its pool at some time */
    uint64_t pauses_before; /* the pool's */
    void *state;            /* the executor's */
};

/* None of these waits for the program: the pool does all the sleeping. */
struct executor {
    /* Starts `child`. Returns 0, or the exit code to end with, having released everything. */
    int (*start)(struct trial_run *run, struct error *error);
    /* Brings `seen` up to date. */
    void (*poll)(struct trial_run *run);
    void (*stop)(struct trial_run *run);
    /* Called after `stop` until it returns true: nothing of the trial is left. */
    bool (*finish)(struct trial_run *run);
};
