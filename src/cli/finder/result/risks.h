/* Finds the reasons why an answer may not last. */
#pragma once

#include "cli/finder/result/result.h"

/* Adds them to the result, and notes on what looks like one and is not. */
void risks_collect(const struct evidence *evidence, struct result *result);
