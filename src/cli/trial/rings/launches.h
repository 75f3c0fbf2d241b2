/* Reads the launches in one process's ring, finds their steps and has them timed. */
#pragma once

#include "cli/trial/request.h"
#include "common/launch_ring.h"
#include "steps/steps.h"
#include "steps/timing.h"

/* Zero it. With no finder, launches are only counted. */
struct launches {
    struct step_finder *finder;
    uint64_t taken, marks, graphs, launched_ns;
    struct step_finding found; /* the marks, or else what the finder found */
    struct timing timing;

    /* Since the marker was set. */
    uint64_t first_timed, passes_then, kernels_then;
    uint64_t timed, timed_ns;
};

void launches_take(struct launches *launches, struct launch_ring *ring, uint64_t peak_bytes,
                   bool is_alive, uint64_t now_ns);

/* Has the passes of `unit` timed. Returns whether enough have been, or ever will be. */
bool launches_time(struct launches *launches, struct launch_ring *ring, struct step_finding unit,
                   const struct request *request, uint64_t now_ns);

/* Drops what has been timed so far. */
void launches_time_anew(struct launches *launches, struct launch_ring *ring, uint64_t now_ns);
