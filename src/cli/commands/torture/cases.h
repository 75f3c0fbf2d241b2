/* Judges each case, from how it ended and from its trace. */
#pragma once

#include "cli/commands/torture/torture.h"

/* How the case ended must be set. `reached` is whether its rule fired. */
void cases_judge(struct torture *torture, struct torture_case *one, const char *trace,
                 bool reached);

/* Whether the case makes the command exit with 1. */
bool cases_is_failure(const struct torture *torture, const struct torture_case *one);

/* Whether it has a note that --strict makes a failure. */
bool cases_has_flaw(const struct torture_case *one);

/* Of the cases that are done. */
struct case_counts {
    size_t cases, verdicts[CASE_VERDICTS], leaks, bad_frees, held;
    size_t raised, recovered; /* PyTorch's error reached the program; and it still exited 0 */
};

struct case_counts cases_count(const struct torture *torture);

const char *cases_verdict_name(enum case_verdict verdict);

void cases_free(struct torture *torture);
