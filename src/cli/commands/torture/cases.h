/* Makes the cases from the clean run's trace, and judges each one from its own. */
#pragma once

#include "cli/commands/torture/torture.h"

int cases_plan(struct torture *torture, const char *trace, struct error *error);

/* The case's `status` and `timed_out` must be set. `reached` is whether its rule fired. */
void cases_judge(struct torture *torture, struct torture_case *one, const char *trace,
                 bool reached);

/* The case's fault rule, and after it the user's own. The caller frees these two results. */
char *cases_rules(const struct torture *torture, const struct torture_case *one);
char *cases_replay(const struct torture *torture, const struct torture_case *one);

/* Whether the case makes the command exit with 1. */
bool cases_is_failure(const struct torture *torture, const struct torture_case *one);

const char *cases_verdict_name(enum case_verdict verdict);

void cases_free(struct torture *torture);
