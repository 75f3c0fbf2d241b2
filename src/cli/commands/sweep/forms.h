/* The forms in which a sweep is shown. */
#pragma once

#include "cli/commands/sweep/sweep.h"

json_t *sweep_json(const struct sweep *sweep);

/* These two are for output_report, with the sweep as its data. */
void sweep_write_csv(FILE *out, const void *data);
void sweep_write_page(FILE *out, const void *data);
