/* run --need: waits in the queue for cards with room, and gives them to a job. */
#pragma once

#include "cli/job/job.h"

#include <jansson.h>

/* --need, --gpus and --wait. */
extern const struct flag need_flags[];

/* Makes the need the job's limit. Ends the command if the flags do not go together. */
void need_set_limit(struct guard_options *guard);

/* Does nothing without --need. It also fails if interrupt_signal has one. */
int need_claim(struct job *job, const struct guard_options *guard, const char *program,
               struct error *error);

/* Once the job is closed, or its claim has failed. */
void need_release(void);

/* For run's JSON: null without --need. */
json_t *need_json(void);
