/* Shows on stderr which trials are running, how each ended, and the time spent and left. */
#pragma once

#include "cli/finder/history.h"
#include "cli/trial/executor.h"

/* Both are on the clock of awake_now_ns. `end_ns` is zero while it cannot be told. */
void progress_expect(uint64_t start_ns, uint64_t end_ns);

/* Redraws a line in place; without a terminal, prints one now and then. It is about the trial that
 * has run longest, and `others` run beside that. */
void progress_show(const struct record *record, const struct trial_run *run, size_t others);

void progress_clear(void);
void progress_end(const struct record *record);

/* For a trial that was stopped before it had a verdict. */
void progress_drop(const struct record *record, const char *why);
