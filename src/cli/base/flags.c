#include "cli/base/flags.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "common/size.h"
#include "common/trace_format.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

static error_t parse_short_help(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    if (key == 'h')
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    return ARGP_ERR_UNKNOWN;
}

void flags_parse(const struct argp *argp, int argc, char **argv, void *input)
{
    static const struct argp_option help[] = {{.key = 'h', .flags = OPTION_HIDDEN}, {0}};
    static const struct argp short_help = {.options = help, .parser = parse_short_help};
    struct argp both = {.children =
                            (struct argp_child[]){{.argp = argp}, {.argp = &short_help}, {0}}};
    argp_err_exit_status = EXIT_OWN_ERROR;
    if (argp_parse(&both, argc, argv, ARGP_IN_ORDER, NULL, input))
        output_fail(EXIT_OWN_ERROR, "cannot read the command line");
}

char **flags_take_program(struct argp_state *state)
{
    char **program = state->argv + state->next - 1;
    state->next = state->argc;
    return program;
}

uint64_t flags_number(const char *flag, const char *text, uint64_t least, uint64_t most)
{
    uint64_t value;
    if (!span_to_u64(span_trim(span_of(text)), &value) || value < least || value > most)
        output_fail(EXIT_OWN_ERROR,
                    "%s: '%.80s' is not a whole number from %" PRIu64 " to %" PRIu64, flag, text,
                    least, most);
    return value;
}

uint64_t flags_duration_ns(const char *flag, const char *text)
{
    uint64_t duration_ns;
    struct error error;
    if (duration_parse(span_of(text), &duration_ns, &error))
        output_fail(EXIT_OWN_ERROR, "%s: %s", flag, error.message);
    return duration_ns;
}

unsigned flags_choice(const char *flag, const char *text, const char *const *words)
{
    for (unsigned i = 0; words[i]; i++)
        if (span_equals_any_case(span_trim(span_of(text)), words[i]))
            return i;

    char *list = xstrdup(words[0]);
    for (unsigned i = 1; words[i]; i++) {
        char *longer = xasprintf("%s%s%s", list, words[i + 1] ? ", " : " or ", words[i]);
        free(list);
        list = longer;
    }
    output_fail(EXIT_OWN_ERROR, "%s: '%.80s' is not %s", flag, text, list);
}

struct out_file flags_create_file(const char *flag, const char *path)
{
    struct out_file file = {0};
    struct error error;
    if (!path)
        return file;
    if (strcmp(path, "-") == 0 && !output_wants_text())
        output_fail(EXIT_OWN_ERROR, "%s and --json cannot both have standard output", flag);
    if (fnmatch("*" TRACE_SUFFIX, path, 0) == 0)
        output_fail(EXIT_OWN_ERROR, "%s: '%s' is named like a trace; name the file to write", flag,
                    path);
    if (files_create(&file, path, 0, &error))
        output_fail(EXIT_OWN_ERROR, "%s: %s", flag, error.message);
    return file;
}

void flags_finish_file(const char *flag, struct out_file *file)
{
    struct error error;
    if (file->stream && files_finish(file, &error))
        output_fail(EXIT_OWN_ERROR, "%s: %s", flag, error.message);
}
