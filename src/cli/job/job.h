/* One guarded process tree: its ledger, its simulated GPU if any, and its environment. */
#pragma once

#include "cli/base/env.h"
#include "cli/job/guard.h"
#include "common/ledger_file.h"
#include "common/scope.h"

struct job {
    struct env env;          /* start the program with this */
    struct ledger_file file; /* read it with usage_read */
    char *sim_state;         /* the simulator's folder, for sim_notes_read; or NULL */
    char *rings;             /* the folder for launch rings and PyTorch rings; or NULL */
    int fence;               /* for fence_enter; or 0 */
};

/* Makes a job with a ledger of its own, inside every job, group and limit that we inherited and
 * inside any --job that was named. On failure nothing is left to close. */
int job_open(struct job *job, const struct guard_options *options, struct error *error);

/* The same, as though the NAME=value entries of `env` had been in our own environment. */
int job_open_with(struct job *job, const struct guard_options *guard, char *const *env,
                  struct error *error);

/* The jobs and groups that it is inside, itself included. Their limits point into its environment.
 */
void job_read_scopes(const struct job *job, struct scopes *scopes);

int job_add_scope(struct job *job, const struct scope *scope, struct error *error);

/* Whether it is a name that job_open makes up. */
bool job_is_named_by_run(const char *name);

/* Puts a program with `env` on the job's simulated GPU, without guarding it. */
int job_add_simulator(struct job *job, const char *card, struct env *env, struct error *error);

/* Preloads libbsguard-torch.so too, and returns the folder for its rings, which job_close removes.
 * job_open does this for a job that takes call stacks, and a second call changes nothing. */
const char *job_watch_torch(struct job *job, struct error *error);

/* The same with launch rings in that folder. */
const char *job_make_trial(struct job *job, struct error *error);

/* Removes the ledger, unless a process still uses it, and the job's folders. */
void job_close(struct job *job);

/* The same for a `struct job` whose owner was killed, from a process that it forked. */
void job_remove_leftovers(const void *context);

/* Prints, once, that the GPU is simulated and what follows from that. Does nothing without --sim.
 */
void job_announce_simulator(const struct guard_options *options);
