/* A sweep's table, its speeds and its footnotes. */
#pragma once

#include "cli/commands/sweep/sweep.h"
#include "cli/render/table.h"

struct table sweep_table(const struct sweep *sweep);

/* By samples where any row has those, or else by steps. NULL if no row was timed. */
const char *sweep_speed_unit(const struct sweep *sweep);
double sweep_speed(const char *unit, const struct sweep_row *row);

/* Sentences that belong under the table, ending with NULL. The caller frees the list alone. */
const char **sweep_footnotes(const struct sweep *sweep);
