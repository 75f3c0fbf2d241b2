/* Words why a search ended with no answer, and what stood in the way other than the batch. */
#pragma once

#include "cli/finder/evidence.h"

#define FAILURE_REJECTION_HINT \
    "if it accepts only some sizes, say which with --multiple-of or --min-batch"

/* What to check when memory stops growing with the size. */
struct error failure_of_flatness(const struct evidence *evidence);

/* What else than the batch made the deciding trial run out, or "". The caller frees it. */
char *failure_beside_the_batch(const struct evidence *evidence);

/* For a plan that is neither running nor found. Returns the exit code. */
int failure_explain(const struct evidence *evidence, struct error *message);

/* When nothing fits: whether that is because memory rose with every step, at every size. */
bool failure_is_of_rising(const struct evidence *evidence);
