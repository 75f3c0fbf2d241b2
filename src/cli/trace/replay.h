/* A rank's tensors played again with one change to the program, for each change that is advised.
 *
 * A saving is the fall in the whole run's peak, wherever that peak then lies. The replay keeps some
 * way behind the trace, so that the first step is judged with what later ones have shown. */
#pragma once

#include "cli/trace/layers.h"
#include "cli/trace/peaks.h"

enum variant {
    VARIANT_BATCH,         /* halves what is known to follow the batch */
    VARIANT_BATCH_AT_MOST, /* halves all that might */
    VARIANT_ACCUMULATION,  /* VARIANT_BATCH, with the gradients held throughout */
    VARIANT_EACH_LAYER,    /* checkpoints each repeated layer */
    VARIANT_LAYER_RUNS,    /* checkpoints them in layers_runs */
    VARIANT_HALF_STATE,    /* these three shrink an Optimizer's state, and its temporaries */
    VARIANT_QUARTER_STATE,
    VARIANT_NO_STATE,
    VARIANT_FUSED,
    VARIANT_WEIGHTS, /* halves them */
    VARIANT_NO_LEAKS,
    VARIANT_COUNT,
};

/* All zero is empty. It may not move once it is used. */
struct replay {
    struct careers careers;
    struct layers layers;
    struct peaks peaks;
    struct replay_event *queue;
    size_t queue_capacity, queue_start, queue_count;
    uint64_t recomputing_pass;

    uint64_t failure_item;        /* the moment that the rank last ran out, or 0 */
    struct peaks_sums at_failure; /* what each change takes off the tensors that were alive then */
    bool has_unfusable_update, has_small_weights;
};

/* Gives the tensor its career. */
void replay_add(struct replay *replay, struct tensor *tensor, struct origin origin);

/* Returns the tensor's role, mended by nature_role. */
enum role replay_remove(struct replay *replay, struct career *career, enum role role,
                        uint64_t item);

void replay_note_failure(struct replay *replay, uint64_t item);

/* Ends the tensors that are left. It frees all but the results, and may be called again. */
void replay_finish(struct replay *replay);

/* The peak of the tensors with that change. */
uint64_t replay_peak(const struct replay *replay, enum variant variant);

/* What the change takes off the tensors that were alive at the failure. */
uint64_t replay_saving_at_failure(const struct replay *replay, enum variant variant);
