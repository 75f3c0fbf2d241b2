/* Finds a model's repeated layers, as a loop in the order in which its sites make tensors. */
#pragma once

#include "cli/trace/careers.h"

/* All zero is empty. */
struct layers {
    struct map stages; /* by site and rough size */
    uint64_t last_order, head_order,
        tail_order;                             /* of the last stage, and the present loop's ends */
    uint64_t saved_bytes, most_saved_bytes;     /* of live tensors that may be ROLE_SAVED */
    uint64_t layer_bytes;                       /* the most that one layer has saved */
    uint64_t unsaved_bytes, most_unsaved_bytes; /* of a loop's outputs that no layer saved */
    struct layers_loop {
        uint64_t count, layer_bytes, output_bytes;
    } loop; /* the one that saved most */
};

/* For a tensor that may be ROLE_SAVED, and is the last of the live. */
void layers_add(struct layers *layers, struct career *career);

/* For any tensor. */
void layers_remove(struct layers *layers, const struct career *career);

/* The most times that its place in a layer has run in one forward pass; 0 if it was not added. */
uint64_t layers_count(const struct career *career);

/* The number of equal runs of the loop's layers that needs least when each is checkpointed, and
 * what a backward pass then holds of them. 0 runs if the loop is short, or is not most of the
 * model. */
struct layers_runs {
    uint64_t count, bytes;
} layers_runs(const struct layers *layers);

void layers_free(struct layers *layers);
