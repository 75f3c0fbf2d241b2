/* Starting programs that are in the view, and keeping them in it. A child of vfork runs all of
 * this, so nothing is allocated. */
#pragma once

#include <stdbool.h>

struct exec_starter {
    /* Returns 0 or a failure, if it returns. */
    long (*start)(const char *path, char *const argv[], char *const envp[], void *context);
    void *context;
};

extern const struct exec_starter exec_in_place;

long exec_path(const char *path, char *const argv[], char *const envp[],
               struct exec_starter starter);

/* Looks in PATH first. With `tries_shell`, a file of no known format is a script. */
long exec_search(const char *name, char *const argv[], char *const envp[],
                 struct exec_starter starter, bool tries_shell);

/* Puts back what a program has dropped of our variables, before libc starts a shell. */
void exec_mend_own_environment(void);
