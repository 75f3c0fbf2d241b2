/* Draws the machine as text: its cards, their processes, the queue, and the groups and named jobs.
 */
#pragma once

#include "cli/commands/top/overview.h"

#include <stdio.h>

/* The first line sums it up. `columns` is the terminal's width, or 0 for a file. */
void table_write(FILE *out, const struct overview *overview, const struct snapshot *snapshot,
                 int columns, bool colour);
