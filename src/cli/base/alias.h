/* Gives our own files other paths, for the loader's sake. They are symlinks in a folder that only
 * this user can change. They stay after we have gone, because a descendant may start a program at
 * any later time. The caller frees the results. */
#pragma once

#include "common/error.h"

/* A folder that holds a link to `target` under each of `names`, which end with NULL. */
char *alias_folder(const char *target, const char *const *names, struct error *error);

/* A path to the same file that LD_PRELOAD, LD_LIBRARY_PATH and PYTHONPATH can hold: `path` itself
 * if that will do. Otherwise the folder above is linked, so the file keeps its name and neighbours.
 */
char *alias_for_loader(const char *path, struct error *error);

/* The folder whose sitecustomize starts python/bsguard/startup, for PYTHONPATH. */
char *alias_startup_site(struct error *error);
