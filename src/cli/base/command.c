#include "cli/base/command.h"

#include "cli/base/output.h"
#include "common/text.h"

#define COMMAND_ADDRESS(name) &name##_command,
const struct command *const commands[] = {COMMANDS(COMMAND_ADDRESS) NULL};

void command_parse(const struct argp *argp, int argc, char **argv, void *input)
{
    argp_err_exit_status = EXIT_OWN_ERROR;
    if (argp_parse(argp, argc, argv, ARGP_IN_ORDER, NULL, input))
        output_fail(EXIT_OWN_ERROR, "cannot read the command line");
}

char **command_take_program(struct argp_state *state)
{
    char **program = state->argv + state->next - 1;
    state->next = state->argc;
    return program;
}

unsigned long long command_number(const char *flag, const char *text, unsigned long long least,
                                  unsigned long long most)
{
    uint64_t value;
    if (!span_to_u64(span_trim(span_of(text)), &value) || value < least || value > most)
        output_fail(EXIT_OWN_ERROR, "%s: '%.80s' is not a whole number from %llu to %llu", flag,
                    text, least, most);
    return value;
}
