/* Draws a snapshot as text: each group and job, a bar for each device, and the processes. */
#pragma once

#include "cli/job/snapshot.h"

#include <stdio.h>

/* The first line is the heading. `columns` is the terminal's width, or 0 for a file. */
void table_write(FILE *out, const struct snapshot *snapshot, int columns, bool colour);
