/* Reads a run's trace while it is being written, so that little of it is ever on
 * disk.
 *
 * Each process is read apart from the others, since nothing here needs their order in time. */
#pragma once

#include "cli/job/guard.h"
#include "cli/render/explanation.h"
#include "cli/trace/uses.h"

struct follower {
    char *folder;
    bool is_passing; /* the folder is ours, and not the user's --trace */
    struct sites sites;
    struct map seen; /* by the hash of a file's name */
    struct followed *first;
};

/* Turns tracing on in `guard`, unless it is on. */
int follower_open(struct follower *follower, struct guard_options *guard, struct error *error);

/* Reads for a moment. Returns when to call it again. */
uint64_t follower_read(struct follower *follower);

/* Reads the rest. Free the explanation before the follower is closed. */
struct explanation follower_explain(struct follower *follower);

void follower_close(struct follower *follower);
