/* The parent of warm trials: a Python that has done the program's imports and never used CUDA.
 *
 * The first trial starts cold, and lists its imports in a journal. The parent starts beside it and
 * follows that list; python/bsguard/warm does both. Later trials are forked from the parent. */
#pragma once

#include "cli/process/child.h"
#include "cli/trial/point.h"
#include "cli/trial/request.h"
#include "cli/trial/transcript.h"

#define WARM_LOG_FILE "warm-parent.log"

/* All zero is closed. */
struct warm {
    enum {
        WARM_CLOSED,
        WARM_WAITING, /* for a trial to show that it keeps the journal */
        WARM_RUNNING,
    } phase;
    struct job job;
    char **argv, *site, *journal, *log_path, *varying, *layer;
    struct child parent;
    struct transcript transcript;
    struct env differences;
    struct delegate delegate;
};

/* `request` has its placeholders, which are named in `varying`. A variable that has one is kept
 * from the parent. It stays closed if the command does not suit. The log goes into `folder`. */
void warm_open(struct warm *warm, const struct request *request, struct point varying,
               const char *folder);

/* Call it often while trials run. It closes if the parent has died, or has used CUDA. */
void warm_poll(struct warm *warm);

/* For a trial about to start with `env`: who forks it, which lasts until the next call. Or NULL,
 * and then `env` has it keep the journal. */
const struct delegate *warm_join(struct warm *warm, struct env *env);

/* Ends the parent and all that it has forked, and waits for that. */
void warm_close(struct warm *warm);
