/* Gives lower files and folders an upper side. */
#pragma once

#include "writes/view/lookup.h"

/* Makes the entry's upper folder, if it is a lower one. */
long copy_folder(struct entry *entry);

/* Before a name is made or removed: checks that the user may do so, and makes the upper folders
 * above it. */
long copy_make_room(struct entry *entry);

/* Copies a borrowed file under the entry's name. Its `real` is then the copy. */
long copy_up(struct entry *entry, bool with_data);

/* The same for a file that has no name in the view. `source` is followed. */
long copy_inode(const char *source, const struct stat *status, bool with_data);

/* Makes the mark that takes a borrowed file's new attributes, which is then its `real`. */
long copy_attributes(struct entry *entry);

/* Makes `upper` stand for a lower file that is no folder, without copying any data. */
long copy_name(const char *lower, const struct stat *status, const char *upper);

/* Makes all that the view has at and below the entry upper, so that it can be renamed there. */
long copy_names(struct entry *entry);

/* A new file with the data, mode and times of `source`. Holes stay holes. */
long copy_file(const char *source, const struct stat *status, bool with_data, const char *target);
