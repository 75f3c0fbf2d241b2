/* Gets one fixed-size answer from a short-lived copy of the command, which may load the driver. */
#pragma once

#include "common/error.h"

#include <stddef.h>

/* Runs `bsguard SUBCOMMAND [FLAG] NUMBER` in `env`. `flag` may be NULL. */
int ask_child(char *subcommand, char *flag, char *const *env, void *answer, size_t size,
              struct error *error);

/* The child's side, given its NUMBER. Returns the exit code. */
int ask_answer(const char *number, const void *answer, size_t size);
