/* Lists the files that a process is filling in a shared cache, so that the command can remove those
 * which it never finished. */
#pragma once

#include <stdbool.h>

void unfinished_begin(long fd, const char *path);

bool unfinished_any(void);

/* Before any descriptor is closed. */
void unfinished_end(long fd);

/* A process that exits by itself has finished what it leaves open. */
void unfinished_end_all(void);
