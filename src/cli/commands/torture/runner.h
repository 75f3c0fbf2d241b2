/* Runs the program: once with no fault, then once for each case, several side by side. */
#pragma once

#include "cli/commands/torture/torture.h"

/* Both return 0, or an exit code with the error set. An interrupt ends them early, with 0. */

/* Also plans the cases, and settles the timeout. */
int runner_clean(struct torture *torture, struct error *error);
int runner_cases(struct torture *torture, struct error *error);
