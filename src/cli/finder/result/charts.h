/* The page's two plots: memory against batch, and speed against batch. */
#pragma once

#include "cli/finder/result/result.h"

#include <stdio.h>

void charts_write_memory(FILE *out, const struct result *result);

/* Needs result->timed. */
void charts_write_speed(FILE *out, const struct result *result);
