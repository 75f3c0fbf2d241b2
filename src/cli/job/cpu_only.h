/* Names the cause when a program kept off the GPU because its PyTorch has no CUDA. */
#pragma once

#include "cli/job/job.h"

/* Fails, saying how to get a CUDA build, if the job's Python has noted such a PyTorch. Ask only
 * when no process has used CUDA: another library may have. */
int cpu_only_check(const struct job *job, struct error *error);
