/* Ends a search: the reports, a few lines on the terminal, and the answer. */
#pragma once

#include "cli/finder/result/result.h"

/* Returns the exit code. */
int closing_report(const struct result *result);
