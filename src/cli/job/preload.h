/* Puts our libraries into an environment's LD_PRELOAD, in the right order and once each. */
#pragma once

#include "cli/base/env.h"
#include "common/error.h"

int preload_shim(struct env *env, struct error *error);

/* Each after everything else. */
int preload_torch(struct env *env, struct error *error);
int preload_writes(struct env *env, struct error *error);
