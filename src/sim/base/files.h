/* Opens the simulator's own files. */
#pragma once

#include <sys/types.h>

/* Like open, but close-on-exec, and never descriptor 0, 1 or 2: a program that was started without
 * one would print into the file. */
int files_open(const char *path, int flags, mode_t mode);

/* The same for memfd_create. */
int files_open_in_memory(const char *name);
