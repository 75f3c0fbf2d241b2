/* Runs trials through --launcher, and gathers what the nodes report. */
#pragma once

#include "cli/trial/executor.h"

struct launcher {
    struct executor executor; /* first, because it leads to the rest */
    char *const *words;
    size_t tasks; /* how many it starts, as launcher_probe counted them */
};

struct launcher launcher_of(char *const *words);

/* Adds every node's cards, through a run that has no command. Returns as cards_probe does, or with
 * the exit code for a launcher that cannot be run. */
int launcher_probe(struct launcher *launcher, struct trial_run *run, struct cards *cards,
                   struct error *error);
