/* Checks a sweep's command line, takes its folder, and probes its cards. */
#pragma once

#include "cli/commands/sweep/sweep.h"

/* Anything wrong ends the command, before a trial has cost any time. */
void prepare_sweep(struct sweep *sweep, char **command);
