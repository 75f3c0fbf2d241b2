/* Shows on stderr which trials are running, how each ended, and the time spent and left. */
#pragma once

#include "cli/finder/runner.h"

void progress_begin(void);

/* The time that the current search has left, or zero while that cannot be told. */
void progress_expect(uint64_t left_ns);

/* The time for the searches after it. With UINT64_MAX, no time left is shown. */
void progress_expect_beyond(uint64_t beyond_ns);

/* Redraws a line in place; without a terminal, prints one now and then. It is about the trial that
 * has run longest, and `others` run beside that. */
void progress_show(const struct search *search, const struct attempt *attempt, size_t others);

void progress_clear(void);
void progress_end(const struct search *search, const struct attempt *attempt);

/* For a trial that was stopped before it had a verdict. */
void progress_drop(const struct search *search, const struct attempt *attempt, const char *why);
