/* Decides when a confirming run, which goes on past its steps, has had its budget. */
#pragma once

#include "cli/trial/observation.h"
#include "cli/trial/request.h"

/* Zero it. */
struct going_on {
    bool has_run_its_steps, is_over;
    uint64_t since_ns;
};

/* Takes back `reached` until then. Call it each time that `seen` has been read anew. */
void going_on_decide(struct going_on *state, const struct request *request, uint64_t elapsed_ns,
                     struct observation *seen);
