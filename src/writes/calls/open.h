/* Opening files, and entering folders. */
#pragma once

#include "writes/view/lookup.h"

/* As openat. */
long open_at(int folder_fd, const char *path, int flags, mode_t mode);

enum open_way {
    OPEN_AS_ASKED,
    OPEN_DEFERRED,
    OPEN_INTO_CACHE, /* as asked, and the file is then unfinished */
};

/* For opening that libc does for itself: does all that must come first, and changes `*path` to the
 * one to open. Returns the way, or a failure. */
long open_prepare(struct entry *entry, int folder_fd, const char **path, int flags, bool may_defer);

long open_change_folder(const char *path);

/* As getcwd. */
long open_working_folder(char *out, size_t size);
