/* What has been seen of one trial so far, on one node or on all of them. */
#pragma once

#include "cli/base/fields.h"
#include "cli/job/sim_notes.h"

/* The first line of output of each kind, or "". */
struct messages {
    char gpu_oom[200]; /* a framework's out-of-memory message */
    char any_oom[200]; /* anything like one: it counts only beside a refusal */
    char killed[200];  /* a worker died of a signal */
};

struct observation {
    bool exited;
    uint64_t status;       /* as from waitpid */
    uint64_t start_code;   /* the exit code to end with, if the program could not be started */
    char start_error[768]; /* and why */
    bool reached;          /* it has run its steps */
    bool holding;          /* it must not be stopped yet: a refusal may still prove fatal */
    bool timed_out;
    bool was_stepping; /* when it timed out */

    uint64_t attached; /* processes that used CUDA */
    uint64_t workers;  /* those that train */
    uint64_t allocations;
    uint64_t refusals; /* by us, by the driver, or injected */
    uint64_t driver_refusals;
    uint64_t left_refused; /* processes whose last act was a refused request */
    bool died_refused;     /* one of those is dead */
    uint64_t peak_bytes;
    char device[41]; /* the UUID of the one with that peak */

    uint64_t steps;    /* of the process that has run fewest */
    uint64_t activity; /* changes whenever anything is launched or a step is printed */
    bool detected;     /* the steps were found in the launches, so their unit is a guess */
    double step_seconds, step_spread, speed_error; /* of the slowest process */
    double launches_per_step;
    double rise_bytes_per_step; /* zero unless memory was still rising */
    uint64_t slow_lines;        /* of output, on which --step-regex ran out of time */

    struct messages messages;
    struct sim_notes notes;

    /* Known only after the trial. */
    bool cleaned_up;
    uint64_t survivors;
    bool memory_missing; /* the card's memory did not come back in time */
};

extern const struct field observation_fields[];

/* Adds one node's to the total, in which the worst decides. The caller works out `exited` and
 * `reached`, which depend on how many nodes there are. */
void observation_merge(struct observation *total, const struct observation *node);

/* Decides when a trial has had its time. Zero it, and set the first two. */
struct deadline {
    uint64_t timeout_ns, start_ns;
    uint64_t steps, stepped_ns, activity, active_ns;
};

/* Whether the trial is over: it has exited, reached its steps or, as it then marks, timed out. */
bool observation_is_final(struct observation *seen, struct deadline *deadline, uint64_t now_ns);
