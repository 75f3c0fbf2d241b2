/* What a caching allocator's live tensors suggest about the edge. Its peak says little, since it
 * gives memory back when refused, but no size fits whose tensors do not. */
#pragma once

#include "search/belief.h"

/* Sizes and samples are linear ones here: see curve.h. */
struct tensor_model {
    bool known;
    double sample_bytes;
    /* Where the tensors alone reach the limit. A phase that is still hidden under another can only
     * bring that nearer, so it is the upper bracket. */
    double ceiling;
    double block; /* the largest tensor there, in samples */
};

/* Each needs a bracket in which some size has passed. */

/* The limit, or less if a size was refused less, as under a cap of the program's own. */
double tensor_model_usable_bytes(const struct bracket *bracket, double limit_bytes);

struct tensor_model tensor_model_of(const struct bracket *bracket, double limit_bytes);

/* A low guess at the ceiling from one pass, by what it held above its floor; or zero. */
double tensor_model_guess_ceiling(const struct bracket *bracket, double limit_bytes);

/* Needs a known line. */
void tensor_model_believe(struct belief *belief, struct tensor_model line,
                          const struct bracket *bracket, double limit_bytes);
