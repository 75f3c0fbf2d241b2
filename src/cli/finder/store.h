/* The output folder: each trial's log, and the saved search that --resume continues. */
#pragma once

#include "cli/finder/evidence.h"

#define STORE_FILE "search.json"

/* Makes or opens the folder that the options name, and locks it for as long as we run. `kind` is
 * "search" or "sweep". With --resume it refuses another `identity`; without, a folder in use. */
int store_open(const struct find_options *options, const char *kind, json_t *identity,
               char **folder, struct error *error);

/* What must stay the same for saved trials to count. */
json_t *store_identity(const struct find_options *options);

/* Adds an entry to one, and frees `text`. */
void store_describe(json_t *identity, const char *name, char *text);

/* Refuses other cards or another limit, and begins the next session. A default limit becomes the
 * saved one, since free memory is never quite the same twice. */
int store_load(const char *folder, struct terms *terms, struct trial_log *log, struct error *error);

int store_save(const char *folder, const struct terms *terms, const struct trial_log *log,
               struct error *error);
