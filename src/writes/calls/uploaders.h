/* Knows the command lines with which tools that are not Python write to a remote store. */
#pragma once

#include <stdbool.h>

/* It goes by the name of the file at `path`, and by the words after the first. */
bool uploaders_would_write(const char *path, char *const argv[]);

/* Whether such a command would read what it sends from its standard input. */
bool uploaders_read_input(char *const argv[]);
