/* Runs a trial's process tree on this machine, and watches its ledger, launches and output. */
#pragma once

#include "cli/trial/executor.h"

extern const struct executor watch_executor;

/* Adds what costs too much to work out at every poll: how memory moved, and the simulator's notes.
 * Stopping does this too. */
void watch_complete(struct trial_run *run);
