/* A file that a flag names for output, or standard output for "-". */
#pragma once

#include <stdio.h>

/* NULL if `path` is. Both end the command, naming the flag, when the file cannot be written. */
FILE *file_create(const char *flag, const char *path);
void file_finish(const char *flag, const char *path, FILE *file);
