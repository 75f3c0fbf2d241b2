/* The places in which writes are real. Paths here are absolute, with no symbolic link in them. */
#pragma once

#include <stdbool.h>

enum zone {
    ZONE_PRIVATE,
    ZONE_THROUGH,
    ZONE_CACHE,
};

enum zone zones_find(const char *path);

/* Whether a file with no name may be made in this folder, to get a real one later. */
bool zones_take_drafts(const char *folder);

/* Whether a zone is this folder or lies below it, so that making it must be real. */
bool zones_lie_within(const char *folder);

/* Whether a zone begins here. Landlock keeps that folder from being removed or renamed. */
bool zones_begin_at(const char *path);
