/* Words the command that repeats a search on a simulated card like the real one. */
#pragma once

#include "cli/finder/evidence.h"

/* For a search in which nothing fitted. The caller frees it. */
char *sim_line_of(const struct evidence *evidence);
