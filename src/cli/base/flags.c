#include "cli/base/flags.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/overwrite.h"
#include "cli/base/prescan.h"
#include "cli/base/redact.h"
#include "common/trace_format.h"

#include <argp.h>
#include <assert.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_KEY = 0x100,
    MOST_ROWS = 128,
};

static const struct flag *rows[MOST_ROWS];
static const char *values[MOST_ROWS]; /* the last that each was given */
static struct argp_option options[MOST_ROWS + 2];
static int row_count, word_count;
static char **words;
static struct prescan prescan;
static bool is_parsing;

void flags_each(const struct flag *flags, void (*visit)(const struct flag *))
{
    for (; flags->help || flags->more; flags++)
        flags->more ? flags_each(flags->more, visit) : visit(flags);
}

static void add_row(const struct flag *flag)
{
    assert(row_count < MOST_ROWS);
    options[row_count] = (struct argp_option){flag->name, flag->name ? FIRST_KEY + row_count : 0,
                                              flag->argument, .doc = flag->help};
    rows[row_count++] = flag;
}

static int read_choice(const struct flag *flag, const char *text, struct error *error)
{
    const char *const *choices = flag->words;
    for (*flag->choice = 0; choices[*flag->choice]; ++*flag->choice)
        if (span_equals_any_case(span_trim(span_of(text)), choices[*flag->choice]))
            return 0;
    struct xtext list;
    fputs(*choices++, xtext_open(&list));
    for (; *choices; choices++)
        fprintf(list.stream, "%s%s", choices[1] ? ", " : " or ", *choices);
    return error_set(error, "'%.80s' is not %s", text, xtext_close(&list));
}

static int read_value(const struct flag *flag, char *text, struct error *error)
{
    if (flag->on)
        *flag->on = true;
    if (flag->text)
        *flag->text = text;
    if (flag->number && (!span_to_u64(span_trim(span_of(text)), flag->number) ||
                         *flag->number < flag->least || *flag->number > flag->most))
        return error_set(error, "'%.80s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         flag->least, flag->most);
    return (flag->duration_ns && duration_parse(span_of(text), flag->duration_ns, error)) ||
           (flag->size_bytes && size_parse(span_of(text), SIZE_NONZERO, flag->size_bytes, error)) ||
           (flag->amount && amount_parse(span_of(text), SIZE_ZERO_OK, flag->amount, error)) ||
           (flag->choice && read_choice(flag, text, error)) ||
           (flag->read && flag->read(flag, text, error));
}

static void show_short_help(const struct command *command, struct argp_state *state)
{
    if (!command->common_flags)
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    static struct argp_option common[MOST_ROWS];
    size_t count = 0;
    for (int i = 0; i < row_count; i++)
        if (options[i].name && span_list_has(command->common_flags, ' ', options[i].name))
            common[count++] = options[i];
    common[count] =
        (struct argp_option){"help", FIRST_KEY - 1, .doc = "Show every flag", .group = -1};
    argp_help(&(struct argp){common, NULL, command->forms, .doc = command->doc}, stdout,
              ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_DOC, state->name);
    exit(output_finish(0));
}

static error_t parse_one(int key, char *text, struct argp_state *state)
{
    const struct command *command = state->input;
    struct error error;
    if (key == 'h') {
        show_short_help(command, state);
    } else if (key == ARGP_KEY_ARG) {
        words[word_count++] = text;
        while (command->takes_program && state->next < state->argc)
            words[word_count++] = state->argv[state->next++];
    } else if (key < FIRST_KEY || key >= FIRST_KEY + row_count) {
        return ARGP_ERR_UNKNOWN;
    } else if (read_value(rows[key - FIRST_KEY], text, &error)) {
        output_die("--%s: %s", rows[key - FIRST_KEY]->name, error.message);
    } else {
        values[key - FIRST_KEY] = text;
    }
    return 0;
}

void flags_expect_error(const struct command *command, int argc, char **argv)
{
    flags_each(command->flags, add_row);
    prescan = prescan_flags(options, row_count, command->takes_program, argc, argv);
    output_send_failure_to(prescan.json_path);
}

/* argp prints its own errors and exits. */
static void keep_argp_error(int exit_code, void *unused)
{
    (void)unused;
    if (is_parsing && exit_code)
        output_keep_failure(*prescan.complaint ? prescan.complaint
                                               : "cannot read the command line");
}

/* Only now are all the inputs known. */
static void check_outputs(void)
{
    struct error error;
    overwrite_protect(words);
    for (int i = 0; i < row_count; i++) {
        if (!values[i] || !overwrite_is_output(rows[i]->name))
            continue;
        for (int other = 0; other < row_count; other++)
            if (values[other] && !strcmp(rows[other]->argument, "FILE") && other != i &&
                overwrite_is_same(values[i], values[other]))
                output_die("--%s and --%s both name '%s'", rows[i]->name, rows[other]->name,
                           values[i]);
        if (overwrite_check(rows[i]->name, values[i], &error))
            output_die("--%s: %s", rows[i]->name, error.message);
    }
}

bool flags_is_output(const char *path)
{
    for (int i = 0; i < row_count; i++)
        if (values[i] && overwrite_is_output(rows[i]->name) && overwrite_is_same(values[i], path))
            return true;
    return overwrite_is_same("/dev/stdout", path) || overwrite_is_same("/dev/stderr", path);
}

char **flags_parse(const struct command *command, int argc, char **argv)
{
    flags_expect_error(command, argc, argv);
    if (command->check_first)
        command->check_first(argv);
    options[row_count] = (struct argp_option){.key = 'h', .flags = OPTION_HIDDEN};
    words = xcalloc((size_t)argc, sizeof *words);
    struct argp argp = {options, parse_one, command->forms, .doc = command->doc};
    argp_err_exit_status = EXIT_OWN_ERROR;
    is_parsing = true;
    on_exit(keep_argp_error, NULL);
    if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, (void *)command))
        output_die("cannot read the command line");
    is_parsing = false;
    output_send_failure_to(NULL);
    check_outputs();
    if (command->takes_program) {
        redact_learn_command(words);
        output_void_old_json();
    }
    return words;
}

struct out_file flags_create_file(const char *flag, const char *path)
{
    struct out_file file = {0};
    struct error error;
    if (!path)
        return file;
    if (strcmp(path, "-") == 0 && !output_wants_text())
        output_die("%s and --json cannot both have standard output", flag);
    if (fnmatch("*" TRACE_SUFFIX, path, 0) == 0)
        output_die("%s: '%s' is named like a trace; name the file to write", flag, path);
    if (files_create(&file, path, 0, &error))
        output_die("%s: %s", flag, error.message);
    return file;
}

void flags_finish_file(const char *flag, struct out_file *file)
{
    struct error error;
    if (file->stream && files_finish(file, &error))
        output_die("%s: %s", flag, error.message);
}
