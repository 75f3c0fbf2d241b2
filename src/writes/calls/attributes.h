/* The calls that change a file's mode, owner, times, extended attributes or length. With no path
 * they act on the descriptor, which need not be open for writing. */
#pragma once

#include <stddef.h>
#include <sys/types.h>
#include <time.h>

long attributes_set_mode(int fd, const char *path, mode_t mode, int flags);
long attributes_set_owner(int fd, const char *path, uid_t user, gid_t group, int flags);
long attributes_set_times(int fd, const char *path, const struct timespec times[2], int flags);
long attributes_set_extended(int fd, const char *path, int flags, const char *name,
                             const void *value, size_t size, int how);
long attributes_remove_extended(int fd, const char *path, int flags, const char *name);
long attributes_truncate(const char *path, off_t bytes);
