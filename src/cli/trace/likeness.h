/* What has been seen of tensors of each size. A trace has no shapes, so a tensor is taken to be
 * made from a weight, or from the batch, by being as large as one that is known to be. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum likeness_kind {
    LIKE_PARAMETER, /* made by a module */
    LIKE_GRADIENT,
    LIKE_LOOSE, /* made outside modules, their calls, backward passes and optimizers */
    LIKE_BUILT, /* those of them that a constructor or a library made at the start */
    LIKE_HELD,  /* made once, and kept for several steps */
    LIKE_LAYER, /* these three are results in a forward pass, by enum origin_operator */
    LIKE_PRODUCT,
    LIKE_CAST,
    LIKE_REPEATED, /* a layer's result, from a site that has made several in the turn */
    LIKE_KINDS,
};

/* All zero is empty. */
struct likeness {
    struct likeness_class *classes;
};

void likeness_add(struct likeness *likeness, enum likeness_kind kind, uint64_t bytes);
void likeness_remove(struct likeness *likeness, enum likeness_kind kind, uint64_t bytes);

/* Of about this size: how many there are, and the most that there have been. */
uint32_t likeness_now(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes);
uint32_t likeness_most(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes);

/* The size of a tensor's source, in quarters of its own. */
enum likeness_ratio {
    FROM_QUARTER = 1,
    FROM_HALF = 2,
    FROM_SAME = 4,
    FROM_DOUBLE = 8,
    FROM_FOURFOLD = 16,
};

/* The most that there have been from which a block of this size could be made. */
uint32_t likeness_sources(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes,
                          enum likeness_ratio ratio);

void likeness_free(struct likeness *likeness);
