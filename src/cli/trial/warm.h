/* The parents of warm trials: Pythons that have done a program's imports and never used CUDA.
 *
 * A trial's Python that finds no parent like itself starts cold, and leaves word of how it was
 * started and of what it imports. We start a parent from that; python/bsguard/warm does the rest.
 */
#pragma once

#include "cli/process/child.h"
#include "cli/trial/request.h"
#include "cli/trial/transcript.h"

/* Among a trial's rings, it tells the Pythons that nobody waits for their exit. */
#define WARM_STOP_FILE "stopped"
#define WARM_LOG_FILE "warm-parent.log"
/* Enough for a launcher, its workers with one card and with several, and a script before them. */
#define WARM_MOST_PARENTS 4

enum start {
    START_AUTO,
    START_COLD,
};

/* The words that --start takes. */
extern const char *const start_names[];

struct warm {
    char *folder; /* where trials and parents meet */
    struct guard_options guard;
    struct job job;
    bool is_ready;
    char *const *given; /* the variables that are the user's */
    char *site, *layer, *log_path;
    struct child parents[WARM_MOST_PARENTS];
    struct transcript transcript;
    size_t count;
};

/* NULL if trials must start cold. `request` has only the variables that are the same in every
 * trial, and they must last. The log goes into `folder`, unless that is NULL. */
struct warm *warm_open(const struct request *request, const char *folder);

/* Call it often while trials run, and after each. `warm` may be NULL. */
void warm_poll(struct warm *warm);

/* Has the Pythons of a trial with `env` look for a parent. */
void warm_join(const struct warm *warm, struct env *env);

/* Takes out of a warm trial's output the complaints that its parent's objects were not freed. */
void warm_drop_complaints(char *output);

/* Ends the parents and all that they have forked, and waits for that. `warm` may be NULL. */
void warm_close(struct warm *warm);
