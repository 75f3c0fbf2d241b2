/* The run in miniature: what a trial is asked to change, and what it says that it did.
 * python/bsguard/miniature is the other side. */
#pragma once

#include "cli/base/env.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* How a trial differs from a plain run of some steps, in the order in which they are given up. */
enum change {
    CHANGE_LATE,    /* a loop does early what it would first do at a late step */
    CHANGE_TRIMS,   /* evaluations stop early, saves are repeated, and later epochs are shorter */
    CHANGE_EPOCHS,  /* epochs are short */
    CHANGE_SAMPLES, /* it meets the worst batches */
    CHANGE_RUN,     /* it goes on past its steps, towards the program's end */
    CHANGE_COUNT,
};

enum {
    MINIATURE_LOADERS_BYTES = 256
};

/* All zero leaves the program alone. */
struct miniature_request {
    const char *folder; /* where the search's trials share what they have measured */
    bool may_change[CHANGE_COUNT];
    char loaders[MINIATURE_LOADERS_BYTES]; /* the keys of those that train, with commas between */
    bool may_only_learn; /* it is stopped early if it trains with other loaders than those */
    uint64_t first_batches, later_batches; /* in an epoch */
    uint64_t run_steps;
    /* Of a run that goes on. With no short epochs to go through, it needs `goes_on_plainly`. */
    uint64_t least_steps, most_steps;
    bool goes_on_plainly;
};

/* What its loaders show of the real run's length. */
struct length_seen {
    uint64_t epoch_batches, first_batches; /* in a real epoch, and in this trial's first */
    uint64_t told_batches;                 /* of the real run, where a trainer has said */
    /* The epochs that it has finished, their real batches, and the backward passes by then. */
    uint64_t epochs, batches, passes;
    bool is_irregular; /* it has left an epoch and begun another, or one has no length */
};

struct miniature_seen {
    bool changed[CHANGE_COUNT];
    char loaders[MINIATURE_LOADERS_BYTES]; /* that it found to train, beside those it was told of */
    bool met_known_loader, has_only_learnt;
    bool has_unused_loader, has_optimizer;

    bool samples_are_alike, has_met_largest; /* of a loader that trains */
    /* Where not all were measured: how many times the largest that was met the real run's largest
     * may be, and the largest of a usual batch as a share of the one that was met. */
    double unseen_factor, usual_share;

    uint64_t run_steps; /* of the real run, as far as its epochs have shown; or zero */
    struct length_seen length;
    uint64_t evaluations_open;
    bool has_evaluated;
    bool piles_up;                   /* an evaluation was stopped though its memory was not flat */
    uint64_t early_evaluation_bytes; /* what one before the first backward pass took */
    uint64_t late_pass; /* the last at which the real run would do what was brought forward */
    uint64_t saved_at;  /* the backward passes before its first save; or zero */
    uint64_t loads;     /* of files of tensors, before it trained */
    bool was_run_again, has_resumed; /* on the files that it left, and it then loaded more */
    char failed_in[16]; /* "evaluation", "saving" or "resuming", if it ran out of memory there */
};

void miniature_pass_on(const struct miniature_request *request, struct env *env);

/* Follows the notes of one trial's processes. Zero it. */
struct miniature_notes {
    FILE *file;
    struct miniature_seen seen;
};

void miniature_read(struct miniature_notes *notes, const char *rings_folder);
void miniature_close(struct miniature_notes *notes);

/* Adds those of `keys` that are new, while there is room. */
void miniature_add_loaders(char list[MINIATURE_LOADERS_BYTES], const char *keys);
