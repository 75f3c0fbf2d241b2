/* Turns the evidence of a search that is over into its result. */
#pragma once

#include "cli/finder/result/result.h"

/* A code and a failure that are set already stay. The result points into the evidence. */
void result_build(struct result *result, const struct evidence *evidence, const char *folder);

/* Says how to go on, and returns the exit code. */
int result_interrupted(const char *folder, struct error *message);
