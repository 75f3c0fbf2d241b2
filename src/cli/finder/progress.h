/* Shows on stderr where trials run, which are running, and how each ended. */
#pragma once

#include "cli/finder/runner.h"

/* Warns if a search's card offers less than was asked for. With `folder`, as for a command's first
 * search, it also says where the logs are, and starts the clock. */
void progress_announce(const struct search *search, const struct jobs *jobs, const char *folder);

/* Redraws a line in place; without a terminal, prints one now and then. It is about the trial that
 * has run longest, and `others` run beside that. */
void progress_show(const struct running *running, size_t others);

void progress_clear(void);

/* For a trial that has been dropped, or added to its search's log. */
void progress_end(const struct running *running);
