/* Runs the program: once with no fault, then once for each case, several side by side. */
#pragma once

#include "cli/commands/torture/torture.h"

/* Returns 0, or an exit code with the error set. An interrupt ends it early, with 0. */
int runner_run(struct torture *torture, struct error *error);
