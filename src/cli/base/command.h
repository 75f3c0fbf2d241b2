/* A subcommand and its flags, from which --help and the manual are written too. */
#pragma once

#include "common/size.h"

/* As in timeout(1). */
enum {
    EXIT_OWN_ERROR = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* A row with `help` alone is a heading, and a table ends with an empty row. */
struct flag {
    const char *name, *argument, *help;

    /* Where its value goes: one of these. */
    bool *on;
    const char **text;
    uint64_t *number, least, most;
    uint64_t *duration_ns, *size_bytes;
    struct amount *amount;
    unsigned *choice;
    const char *const *words; /* ending with NULL; `choice` gets the index */
    int (*read)(const struct flag *flag, char *text, struct error *error);

    const struct flag *more; /* or the row stands for all of another table's */
};

struct command {
    const char *name;
    const char *summary; /* one line, for the list of commands */
    const char *forms;   /* what follows the flags, a line for each form */
    const char *doc;     /* "Description.\vExamples:\n  ..." */
    const struct flag *flags;
    const char *common_flags;         /* those that -h shows, with spaces between; NULL for all */
    int (*main)(char **words);        /* what was not a flag, ending with NULL */
    bool takes_program;               /* whose own flags follow its name */
    void (*check_first)(char **argv); /* or NULL */
};
