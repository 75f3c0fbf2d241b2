/* The page's two plots: memory against batch, and speed against batch. */
#pragma once

#include "cli/commands/find/results/view.h"

void charts_write_memory(FILE *out, const struct view *view);

/* Needs view->timed. */
void charts_write_speed(FILE *out, const struct view *view);

/* The style class of a verdict: "fits", "recovered" or "failed". */
const char *charts_class(enum verdict verdict);
