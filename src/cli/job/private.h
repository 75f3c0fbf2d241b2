/* Keeps a job from changing the user's files, and from uploading. */
#pragma once

#include "cli/job/job.h"

/* The last step before the program starts. Its writes go to `layer`, from layer_make, and with NULL
 * nothing is done. Those to `own_folder`, which may be NULL, are real. */
int private_apply(struct job *job, const char *program, const struct writes_options *options,
                  const char *layer, const char *own_folder, struct error *error);
