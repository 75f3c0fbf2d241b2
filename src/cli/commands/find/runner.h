/* Runs one trial of a search from start to verdict, here or through the launcher. */
#pragma once

#include "cli/commands/find/search.h"

/* Fills in the search's cards. Returns as launcher_probe does. */
int runner_probe(struct search *search, struct error *error);

/* False if there is no verdict: we were interrupted, or the search's failure has been set. */
bool runner_run(struct search *search, const struct order *order, struct record *record);

/* The caller frees it. */
char *runner_log_path(const struct search *search, const struct record *record);
