/* The bsguard command: picks the subcommand. */
#include "cli/main.h"

#include "cli/base/flags.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/job/monitor.h"
#include "cli/job/probe.h"
#include "cli/trial/remote/node.h"
#include "common/ledger_lock.h"
#include "common/standard_fds.h"
#include "common/text.h"

#include <argp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

const char *argp_program_version = "bsguard " BSGUARD_VERSION;

static void print_help(FILE *out)
{
    fputs("Usage: bsguard COMMAND [OPTION...]\n"
          "Limit a CUDA program's GPU memory, find its batch size, and test its OOM handling.\n\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'bsguard COMMAND --help' lists a command's options, with examples.\n", out);
}

static const struct command *find_command_named(int argc, char **argv)
{
    const char *name = argv[0];
    const struct command *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
        size_t distance = text_distance(span_of(name), span_of(commands[i]->name));
        if (distance < least)
            nearest = commands[i], least = distance;
    }
    if (least <= 2) {
        flags_expect_error(nearest, argc, argv);
        output_die("'%.80s' is not a command; did you mean '%s'?", name, nearest->name);
    }
    output_die("'%.80s' is not a command; 'bsguard --help' lists them", name);
}

int main(int argc, char **argv)
{
    standard_fds_cover(); /* for good; the programs that we start find them closed, as we did */
    pthread_atfork(NULL, NULL, ledger_lock_forget);
    if (argc < 2) {
        print_help(stderr);
        return EXIT_OWN_ERROR;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts(argp_program_version);
        return output_finish(0);
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        if (argc == 2 || *argv[2] == '-') {
            print_help(stdout);
            return output_finish(0);
        }
        char *flag = strcmp(argv[1], "-h") ? "--help" : "-h";
        argv[1] = argv[2];
        argv[2] = flag;
    }
    if (!strcmp(argv[1], NODE_COMMAND))
        return node_main(argc - 1, argv + 1);
    if (!strcmp(argv[1], PROBE_COMMAND))
        return probe_main(argc - 1, argv + 1);
    if (!strcmp(argv[1], MONITOR_COMMAND))
        return monitor_main();
    const struct command *command = find_command_named(argc - 1, argv + 1);
    argv[1] = xasprintf("bsguard %s", command->name);
    return output_finish(command->main(flags_parse(command, argc - 1, argv + 1)));
}
