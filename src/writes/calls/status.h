/* The calls that ask about a file. A copy keeps the device and inode of its original, since SQLite,
 * cp and tar stop at a file that seems to have been swapped. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

/* As the system calls fstatat, fstat, statx, faccessat2 and readlinkat. */
long status_at(int folder_fd, const char *path, struct stat *status, int flags);
long status_of(int fd, struct stat *status);
long status_extended(int folder_fd, const char *path, int flags, unsigned mask, struct statx *out);
long status_access(int folder_fd, const char *path, int mode, int flags);
long status_read_link(int folder_fd, const char *path, char *out, size_t size);

/* For a system call that takes a path first and changes no file. */
long status_call(long number, unsigned how, const char *path, long b, long c, long d);
