/* Everything that one trial needs in order to run, here or on another node. */
#pragma once

#include "cli/trial/cards.h"
#include "cli/trial/miniature.h"

/* What a PyTorch program must have done before its trial is stopped. */
enum awaited {
    AWAIT_ANYTHING,  /* not known yet: it runs until it trains */
    AWAIT_UPDATES,   /* optimizer steps */
    AWAIT_PASSES,    /* backward passes, since it has shown no optimizer step */
    AWAIT_SETTLING,  /* memory that no longer grows, since it has shown no backward pass */
    AWAIT_INFERENCE, /* the same whatever it shows, and for any program */
    AWAIT_END,       /* its end, since its memory has been seen to grow until then */
    AWAIT_A_WHILE,   /* as the first, but not for long: a larger size gets to the end sooner */
};

struct request {
    char **argv;
    char **env; /* NAME=value, on top of what the node has */
    struct guard_options guard;
    struct cards cards;
    uint64_t timeout_ns;
    uint64_t grace_ns;   /* as in struct child_spec */
    const char *layer;   /* takes the program's writes; NULL under an inherited one */
    const char *tmp;     /* a folder in which they are real, or NULL */
    const char *scratch; /* goes, with those two, if we are killed; or NULL */
    const char *work;    /* a folder for the GPU's work, if its speed is to be predicted; or NULL */
    bool is_launched;    /* this is one task of a launcher's */
    bool is_second_run;  /* in the layer, which holds what the first has written */
    bool has_job_peak;   /* the peak is that of the named job, which a node's other tasks share */
    bool watches_handlers; /* for `torture`: see python/bsguard/handlers */

    /* Without this, the program is left alone until it ends, and the rest is unused. */
    bool counts_steps;
    const char *step_regex; /* or NULL */
    uint64_t skip_steps;
    uint64_t steps;       /* after those; zero lets the program finish */
    uint64_t timed_steps; /* how many of them must be timed before it is stopped */
    bool timed;
    uint64_t awaited;       /* enum awaited */
    bool is_known_to_train; /* PyTorch showed backward passes in an earlier trial */
    uint64_t read_byte;     /* what the simulator's unknown one-byte reads return */
    /* It times out if it has not begun to train within so many; or zero. Nodes do not get it. */
    uint64_t most_untrained_launches;
    /* The most that worked together in an earlier trial; or zero. Nodes do not get it. */
    uint64_t known_workers;
    struct miniature_request miniature;
};

int request_save(const struct request *request, const char *folder, struct error *error);

/* For a node, which also moves to our working folder. It lasts as long as the process. */
int request_load(struct request *request, const char *folder, struct error *error);
