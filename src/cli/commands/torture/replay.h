/* How to repeat a case. The caller frees both results. */
#pragma once

#include "cli/commands/torture/torture.h"

/* The case's fault rule, and after it the user's own. */
char *replay_rules(const struct torture *torture, const struct torture_case *one);

char *replay_line(const struct torture *torture, const struct torture_case *one);
