/* Runs a program on the caller's terminal, passing on signals and its exit status. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stdint.h>

struct foreground {
    const char *path;
    char **argv, **environment;
    bool output_to_stderr; /* our own stdout is kept for JSON */
    /* Called meanwhile: at the start, and then at each time that it returns. */
    uint64_t (*tick)(void *context, uint64_t now_ns);
    void *context;
    int fence; /* as fence_enter takes it */
};

/* Returns the exit status as a shell would give it, 128 + N for signal N. If the program could not
 * be started, that is 126 or 127, and `error` is set. */
int foreground_run(const struct foreground *program, struct error *error);
