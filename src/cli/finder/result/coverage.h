/* What the answer was put through, and the closing line that says so. */
#pragma once

#include "cli/finder/result/result.h"

extern const char *const coverage_names[COVERED_KINDS];

/* Needs the result's batch and risks. */
void coverage_collect(const struct evidence *evidence, struct result *result);
