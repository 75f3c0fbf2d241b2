/* Has the kernel forbid a program's writes outside some folders, through Landlock. It is for what
 * passes no hook, as a static program does. */
#pragma once

#include <stdbool.h>

/* A descriptor above 2, or 0 where the kernel has none that lets files move between folders. */
int fence_open(void);

/* If `path` is no folder, this allows the nearest one above it, in which it can be replaced. */
void fence_allow(int fence, const char *path);

/* Allows the files that we were given open for writing, which /dev/stdout may lead to. */
void fence_allow_inherited(int fence);

/* In a fork that is about to become the program. Zero does nothing. */
void fence_enter(int fence);
