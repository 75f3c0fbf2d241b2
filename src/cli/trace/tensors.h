/* One process's live tensors. What each was for is settled by when it was made and what it
 * outlived, and so is known only once it has gone. */
#pragma once

#include "cli/trace/holdings.h"
#include "cli/trace/origin.h"

/* Finer than the uses that are shown, since advice depends on the difference. */
enum role {
    ROLE_WEIGHTS,
    ROLE_GRADIENTS,
    ROLE_OPTIMIZER,
    ROLE_SAVED,     /* by a forward pass for its backward pass, with no checkpointing */
    ROLE_KEPT,      /* any other activation, a batch, or whatever the program holds on to */
    ROLE_UNSAVED,   /* from a forward pass or the script, and gone before any backward pass */
    ROLE_IN_STEP,   /* an optimizer's temporaries */
    ROLE_TEMPORARY, /* all others */
    ROLE_OUTSIDE,   /* these two are not tensors, but requests to the driver */
    ROLE_CACHE,
    ROLE_COUNT,
};

struct tensor {
    struct allocation block;
    uint32_t doing;                            /* enum trace_doing */
    uint32_t passes_begun, passes_ended, ooms; /* the process's, when it was made */
    bool follows_forward, outlived_step, was_in_closure;
    struct career *career; /* for replay.h */
};

struct tensors {
    struct map live, in_step; /* by address and device; the second were made in the present step */
    struct map recurring;     /* by site: it has made tensors since the first backward pass */
    struct map weight_sizes;  /* by size_class; empty if no module has made a tensor */
    uint32_t passes_begun, passes_ended, ooms;
    uint32_t failed_pass; /* the last that an error ended, counting from 1 */
    bool is_in_pass, has_run_forward;
};

/* Its address must not be live. */
struct tensor *tensors_add(struct tensors *tensors, struct origin origin,
                           const struct reader_item *item, uint64_t born);

/* Returns NULL for an address that is not live. The caller frees the tensor. */
struct tensor *tensors_take(struct tensors *tensors, uint64_t address, uint32_t device);

/* False for the end of a pass that made no tensor, as one on the CPU. */
bool tensors_note_phase(struct tensors *tensors, enum trace_phase_kind phase);

/* Whether it may prove to be ROLE_SAVED, which is known from the start. */
bool tensor_may_be_saved(const struct tensor *tensor, struct origin origin);

enum role tensors_role(const struct tensors *tensors, const struct tensor *tensor,
                       struct origins *origins, const struct site *site);

/* With the tensors that are still live. */
void tensors_free(struct tensors *tensors);
