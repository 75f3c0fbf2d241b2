/* The forms in which a sweep is shown, each written by the file of its name. */
#pragma once

#include "cli/commands/sweep/sweep.h"

void sweep_write_table(FILE *out, const struct sweep *sweep);
void sweep_write_csv(FILE *out, const struct sweep *sweep);
void sweep_write_page(FILE *out, const struct sweep *sweep);
json_t *sweep_json(const struct sweep *sweep);
