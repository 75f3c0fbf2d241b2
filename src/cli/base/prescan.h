/* Finds --json in a command line that may be wrong, where argp would stop at the first mistake. */
#pragma once

#include <argp.h>
#include <stdbool.h>

struct prescan {
    const char *json_path; /* or NULL */
    char complaint[256];   /* getopt's first, or "" */
};

/* Prints nothing and acts on no flag. The `options` are long ones. */
struct prescan prescan_flags(const struct argp_option *options, int option_count,
                             bool takes_program, int argc, char **argv);
