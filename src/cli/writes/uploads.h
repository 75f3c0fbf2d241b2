/* Keeps a program from uploading, by the table in python/bsguard/uploads. */
#pragma once

#include "cli/writes/zones.h"
#include "common/error.h"

/* Sets the table's variables, and has every Python load that package. What would have been
 * uploaded goes into `folder`. */
int uploads_stop(const char *folder, struct env *env, struct zones *zones, struct error *error);

/* For --uploads under private writes: moves the files that a tool's static helper must write. */
int uploads_allow(const char *folder, struct env *env, struct error *error);
