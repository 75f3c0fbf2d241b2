/* What a subcommand is, and the exit codes that all of them share. */
#pragma once

#include <argp.h>

/* As in timeout(1). */
enum {
    EXIT_OWN_ERROR = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct command {
    const char *name;
    const char *summary; /* one line, for the list of commands */
    /* Yields --help, the man page and completion. Its doc is "Description.\vExamples:\n  ...". */
    const struct argp *argp;
    int (*main)(int argc, char **argv); /* argv[0] is "bsguard NAME" */
};
