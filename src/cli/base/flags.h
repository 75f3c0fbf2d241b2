/* Reads a command's flags. A bad one ends the process with a usage error that names `flag`. */
#pragma once

#include "cli/base/command.h"
#include "cli/base/files.h"

#include <stdint.h>

/* Parses flags in order, and takes -h for --help. */
void flags_parse(const struct argp *argp, int argc, char **argv, void *input);

/* For a parser's ARGP_KEY_ARG: takes this argument and all after it as the program to run. */
char **flags_take_program(struct argp_state *state);

uint64_t flags_number(const char *flag, const char *text, uint64_t least, uint64_t most);
uint64_t flags_duration_ns(const char *flag, const char *text);

/* The index of `text` in `words`, which ends with NULL. */
unsigned flags_choice(const char *flag, const char *text, const char *const *words);

/* A file to write, or standard output for "-". Its stream is NULL if `path` is. */
struct out_file flags_create_file(const char *flag, const char *path);
void flags_finish_file(const char *flag, struct out_file *file);
