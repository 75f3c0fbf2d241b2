/* Folders that last as long as the command. Those of one that was killed go when the next starts.
 *
 * Each holds a file that its owner keeps locked, and may list things elsewhere that go with it. */
#pragma once

#include "common/error.h"

#include <stdbool.h>

/* As paths_make_folder. */
char *scratch_make(const char *parent, const char *purpose, struct error *error);

/* `path`, and all below it, is to be removed with the folder. */
void scratch_adopt(const char *folder, const char *path);

void scratch_remove_adopted(const char *folder);

/* It may be NULL, and may be called in a fork of the owner. */
void scratch_remove(const char *folder);

/* Makes it an ordinary folder, which stays. */
void scratch_keep(const char *folder);

/* Whether any process names it in its environment, as a program that outlives us does. */
bool scratch_is_in_use(const char *folder);

/* Removes what killed commands have left in `parent`, or in TMPDIR if that is NULL. Returns how
 * many folders that was. */
unsigned scratch_sweep(const char *parent);
