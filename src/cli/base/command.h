/* What a subcommand is, and the list of them. */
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

#define COMMANDS(X) X(run) X(find) X(estimate) X(quota) X(top) X(torture) X(report) X(doctor)

#define COMMAND_DECLARE(name) extern const struct command name##_command;
COMMANDS(COMMAND_DECLARE)
#undef COMMAND_DECLARE

/* Ends with NULL. */
extern const struct command *const commands[];

/* Parses flags in order; a usage error ends the process with EXIT_OWN_ERROR. */
void command_parse(const struct argp *argp, int argc, char **argv, void *input);

/* For a parser's ARGP_KEY_ARG: takes this argument and all after it as the program to run. */
char **command_take_program(struct argp_state *state);

/* A whole number from `least` to `most`, or a usage error that names `flag`. */
unsigned long long command_number(const char *flag, const char *text, unsigned long long least,
                                  unsigned long long most);
