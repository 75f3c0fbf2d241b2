/* Has the kernel forbid a program's writes outside some folders, through Landlock. It is for what
 * passes no hook. Nothing here allocates. */
#pragma once

#include <stdbool.h>

enum fence_kind {
    FENCE_WRITES = 1,
    /* Apart, since it makes every open walk up its whole path, even one for reading. */
    FENCE_TRUNCATING = 2,
};

struct fence {
    int fd; /* 0 where the kernel has none that lets files move between folders */
    unsigned rights;
};

struct fence fence_open(unsigned kinds);

/* If `path` is no folder, this allows the nearest one above it, in which it can be replaced. */
void fence_allow(struct fence fence, const char *path);

/* Allows the files that a program would inherit open for writing, which /dev/stdout may lead to. */
void fence_allow_inherited(struct fence fence);

/* For this thread, and all that it starts. Zero does nothing. */
void fence_enter(int fence_fd);

/* Whether an executable is static, or in Go, and so calls the kernel for itself. */
bool fence_is_needed_by(const char *path);
