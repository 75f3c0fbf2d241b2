/* Ends a sweep: the fastest row, the table, the reports and the JSON. */
#pragma once

#include "cli/commands/sweep/sweep.h"

/* Returns the exit code. */
int sweep_close(struct sweep *sweep);
