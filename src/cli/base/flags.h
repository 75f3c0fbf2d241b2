/* Reads a command's flags. A bad one ends the process with a usage error that names it. */
#pragma once

#include "cli/base/command.h"
#include "cli/base/files.h"

/* Returns the words that are left. It handles -h, --help and --version. */
char **flags_parse(const struct command *command, int argc, char **argv);

/* In place of that, before a usage error: has it written to the --json file that `argv` names. */
void flags_expect_error(const struct command *command, int argc, char **argv);

/* Whether a flag, or the shell, has this command write to that file. */
bool flags_is_output(const char *path);

/* Calls `visit` for each flag and heading. */
void flags_each(const struct flag *flags, void (*visit)(const struct flag *));

/* A file to write, or standard output for "-". Its stream is NULL if `path` is. */
struct out_file flags_create_file(const char *flag, const char *path);
void flags_finish_file(const char *flag, struct out_file *file);
