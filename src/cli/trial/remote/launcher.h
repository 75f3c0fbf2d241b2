/* Runs trials through --launcher, and gathers what the nodes report. */
#pragma once

#include "cli/trial/observation.h"
#include "cli/trial/request.h"

#include <stdio.h>

struct launcher {
    char *const *words;
    size_t tasks; /* how many it starts, as launcher_probe counted them */
};

/* Adds every node's cards. Returns as cards_probe does, or with the exit code for a launcher that
 * cannot be run. */
int launcher_probe(struct launcher *launcher, const struct request *request, const char *folder,
                   FILE *log, struct cards *cards, struct error *error);

/* `show` is called with each new state of the trial. */
void launcher_run(const struct launcher *launcher, const struct request *request,
                  const char *folder, FILE *log, void (*show)(const struct observation *),
                  struct observation *seen);
