/* Makes the cases from the clean run's trace. */
#pragma once

#include "cli/commands/torture/torture.h"

int plan_cases(struct torture *torture, const char *trace, struct error *error);
