/* Prints a man page or the bash completion. It runs at build time, and is not installed. */
#include "cli/main.h"
#include "completion.h"
#include "man.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_named(const char *name)
{
    if (strcmp(name, "completion") == 0) {
        write_completion();
        return;
    }
    if (strcmp(name, "bsguard") == 0) {
        write_overview_page();
        return;
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(name, (*command)->name) == 0) {
            write_command_page(*command);
            return;
        }
    errx(EXIT_FAILURE, "there is no command '%s'", name);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        write_named(argv[1]);
    else
        for (const struct command *const *command = commands; *command; command++)
            puts((*command)->name);
    return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
