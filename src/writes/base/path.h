/* Builds and compares paths with no allocation and no stdio, as signal handlers must. */
#pragma once

#include "common/text.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Both end the text, and return its end. */
char *path_put_number(char *out, uint64_t number);
char *path_put_hex(char *out, uint64_t number);

/* Reads digits in base 10 or 16, and moves `*text` past them. */
uint64_t path_take_number(const char **text, unsigned base);

/* Adds a slash and `name` to a path in a buffer of PATH_MAX. False if there is no room. */
bool path_append(char *path, const char *name);

bool path_ends_with(const char *path, const char *end);

static inline bool path_starts_with(const char *path, const char *start)
{
    return strncmp(path, start, strlen(start)) == 0;
}

static inline bool path_is_dots(const char *name)
{
    return name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2]));
}

struct fd_path {
    char text[48];
};

/* The descriptor's link in /proc. */
struct fd_path path_of_fd(long fd);

uint64_t path_hash(uint64_t seed, const char *text, size_t length);
