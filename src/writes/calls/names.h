/* The calls that make and remove names. */
#pragma once

#include "writes/view/lookup.h"

/* As the system calls mkdirat, mknodat, symlinkat, linkat and unlinkat. */
long names_make_folder(int folder_fd, const char *path, mode_t mode);
long names_make_node(int folder_fd, const char *path, mode_t mode, dev_t device);
long names_make_symlink(const char *text, int folder_fd, const char *path);
long names_link(int from_fd, const char *from, int to_fd, const char *to, int flags);
long names_remove(int folder_fd, const char *path, int flags);

/* Changes `*path` to where a new file of that name is to be made. */
long names_prepare(struct entry *entry, int folder_fd, const char **path);

/* Puts the entry's lower file, and all below it, out of sight. */
long names_hide(const struct entry *entry);

/* After a name has gone or been replaced. */
void names_note_change(const struct entry *entry);
