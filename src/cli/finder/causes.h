/* Words why a search ended with no answer, and what stood in the way other than the batch. */
#pragma once

#include "cli/finder/search.h"

#define CAUSES_OF_REJECTION \
    "if it accepts only some sizes, say which with --multiple-of or --min-batch"

/* What to check when memory stops growing with the size. */
struct error causes_of_flatness(const struct search *search);

/* What else than the batch made the deciding trial run out, or "". The caller frees it. */
char *causes_beside_the_batch(const struct search *search);

/* For a plan that is neither running nor found. Returns the exit code. */
int causes_explain_ending(const struct search *search, struct error *message);
