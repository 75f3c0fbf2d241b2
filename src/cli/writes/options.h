/* --write-through and --uploads, for the commands that keep a program's writes private. */
#pragma once

#include "cli/base/command.h"

enum {
    WRITES_MOST_THROUGH = 100
};

struct writes_options {
    char **through; /* real paths, ending with NULL; or NULL */
    bool uploads;
};

extern const struct flag writes_flags[];

struct writes_options writes_from_flags(void);

/* Whether `--write-through /` was given. */
bool writes_are_off(const struct writes_options *options);
