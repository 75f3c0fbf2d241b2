/* Chooses which row goes next and from which answer it starts, and runs them all. */
#pragma once

#include "cli/commands/sweep/sweep.h"

/* Afterwards nothing runs. An interrupt leaves rows waiting or unfinished. */
void schedule_run(struct sweep *sweep);
