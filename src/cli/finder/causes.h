/* Words why a search ended with no answer, and what stood in the way other than the batch. */
#pragma once

#include "cli/finder/search.h"

#define CAUSES_OF_FLATNESS                                                                      \
    "check that {batch} reaches the program; that the data set is larger than the batch (else " \
    "set --max-batch); and that the framework does not take its memory at the start (JAX: "     \
    "XLA_PYTHON_CLIENT_PREALLOCATE=false; TensorFlow: TF_FORCE_GPU_ALLOW_GROWTH=true)"

#define CAUSES_OF_REJECTION \
    "if it accepts only some sizes, say which with --multiple-of or --min-batch"

/* What else than the batch made the deciding trial run out, or "". The caller frees it. */
char *causes_beside_the_batch(const struct search *search);

/* For a plan that is neither running nor found. Returns the exit code. */
int causes_explain_ending(const struct search *search, struct error *message);
