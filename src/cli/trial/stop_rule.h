/* Decides when one process of a trial has run long enough to be stopped. */
#pragma once

#include "cli/trial/request.h"

/* So many backward passes with no optimizer step are no accumulation: the update is out of sight.
 */
#define STOP_RULE_PASSES_ALONE 5000

struct progress {
    /* Printed, marked, or found in its launches. */
    bool has_steps, steps_are_done;
    bool timing_is_done;
    bool is_growing;

    bool is_torch; /* and its backward passes can be seen */
    bool sees_updates;
    uint64_t tensors, passes, updates;
    uint64_t replays; /* since the last backward pass: graphs launched, which hide their passes */
};

enum standing {
    STANDING_SHORT,
    STANDING_WAITING, /* it has run its steps, but has not been seen to train */
    STANDING_DONE,
};

/* The steps that a trial wants, with the skipped ones. One that runs to its end wants the usual. */
static inline uint64_t stop_rule_steps(const struct request *request)
{
    return request->skip_steps + (request->steps ?: request->timed_steps);
}

enum standing stop_rule_standing(const struct progress *progress, const struct request *request);
