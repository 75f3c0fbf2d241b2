#include "cli/commands/find/options.h"

#include "cli/base/flags.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/render/advice.h"
#include "cli/trial/pattern.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

#define STEPS_MAX 1000000000
#define PATIENCE_MAX 30

enum {
    KEY_HEADROOM = 0x100,
    KEY_GOAL,
    KEY_PATIENCE,
    KEY_PREFER,
    KEY_MIN_BATCH,
    KEY_MAX_BATCH,
    KEY_MULTIPLE_OF,
    KEY_DIVIDES,
    KEY_STEPS,
    KEY_SKIP_STEPS,
    KEY_STEP_REGEX,
    KEY_CONFIRM_STEPS,
    KEY_TIMEOUT,
    KEY_ENV,
    KEY_TEMPLATE,
    KEY_LAUNCHER,
    KEY_OUTPUT_DIR,
    KEY_RESUME,
    KEY_CSV,
    KEY_HTML,
};

enum {
    GROUP_SIZES = 1,
    GROUP_TRIALS,
    GROUP_RESULTS = OUTPUT_HELP_GROUP,
    GROUP_ADVICE,
    GROUP_GUARD,
};

static const struct argp_option flags[] = {
    {NULL, 0, NULL, 0, "Which size to look for:", GROUP_SIZES},
    {"headroom", KEY_HEADROOM, "SIZE", 0,
     "Part of the limit kept back in every trial: 5% (the default), a size, or 0", 0},
    {"goal", KEY_GOAL, "GOAL", 0,
     "max (the default), or fastest: the smallest size within 2% of the best speed", 0},
    {"patience", KEY_PATIENCE, "N", 0, "With --goal fastest, doublings with no gain (3)", 0},
    {"prefer", KEY_PREFER, "N", 0, "Keep this size if it fits; otherwise only go down", 0},
    {"min-batch", KEY_MIN_BATCH, "N", 0, "Run no smaller size (1)", 0},
    {"max-batch", KEY_MAX_BATCH, "N", 0, "Run no larger size", 0},
    {"multiple-of", KEY_MULTIPLE_OF, "N", 0, "Run only multiples of N", 0},
    {"divides", KEY_DIVIDES, "N", 0, "Run only sizes that divide N", 0},
    {NULL, 0, NULL, 0, "How each trial runs:", GROUP_TRIALS},
    {"steps", KEY_STEPS, "N", 0, "Stop a trial after N timed steps (10); 0 lets it finish", 0},
    {"skip-steps", KEY_SKIP_STEPS, "N", 0, "Warm-up steps that are not timed (3)", 0},
    {"step-regex", KEY_STEP_REGEX, "REGEX", 0,
     "Count steps in the output, not in the kernel launches; a first group is the step number", 0},
    {"confirm-steps", KEY_CONFIRM_STEPS, "N", 0,
     "Run the answer again for N steps, and lower it if it fails (100); 0 for no such run", 0},
    {"timeout", KEY_TIMEOUT, "TIME", 0, "For each trial (10m); a bare number is seconds", 0},
    {"env", KEY_ENV, "NAME=VALUE", 0, "Set a variable, as in BATCH={batch}; may be repeated", 0},
    {"template", KEY_TEMPLATE, "FILE", 0,
     "Fill in {batch} and {tmp} in a copy of FILE, whose path {config} names", 0},
    {"launcher", KEY_LAUNCHER, "COMMAND", 0, "Run each trial through this, as in 'srun -N2'", 0},
    {NULL, 0, NULL, 0, "Results:", GROUP_RESULTS},
    {"output-dir", KEY_OUTPUT_DIR, "FOLDER", 0,
     "Keep logs and finished trials here; with --launcher, every node must see it", 0},
    {"resume", KEY_RESUME, "FOLDER", 0, "Continue the search that was kept there", 0},
    {"csv", KEY_CSV, "FILE", 0, "Write the table as CSV", 0},
    {"html", KEY_HTML, "FILE", 0, "Write the table and its plots as one page", 0},
    {0},
};

static void add_variable(struct env *env, const char *text)
{
    size_t length = strcspn(text, "=");
    if (!length || !text[length])
        output_fail(EXIT_OWN_ERROR, "--env: '%.80s' is not NAME=VALUE", text);
    char *name = xasprintf("%.*s", (int)length, text);
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        if (strcmp(name, setting_table[id].variable) == 0)
            output_fail(EXIT_OWN_ERROR, "--env: %s is a setting of bsguard; give it as a flag",
                        name);
    env_set(env, name, "%s", text + length + 1);
    free(name);
}

static char **split_launcher(const char *text)
{
    wordexp_t words;
    if (wordexp(text, &words, WRDE_NOCMD | WRDE_UNDEF) || !words.we_wordc)
        output_fail(EXIT_OWN_ERROR,
                    "--launcher: '%.80s' is not a plain command such as 'srun -N2'; check its "
                    "quotes and variables, or put it in a script",
                    text);
    return words.we_wordv;
}

static const char *report_path(const char *flag, const char *path)
{
    struct error error;
    if (strcmp(path, "-") == 0 || strcmp(path, "--") == 0)
        output_fail(EXIT_OWN_ERROR, "%s needs a file name: standard output holds the batch", flag);
    if (files_check_writable(path, &error))
        output_fail(EXIT_OWN_ERROR, "%s: %s", flag, error.message);
    return path;
}

bool find_has_placeholder(const char *text)
{
    return point_is_named_in(POINT_BATCH, text) || point_is_named_in(POINT_TMP, text) ||
           point_is_named_in(POINT_CONFIG, text);
}

static bool is_passed_on(const struct find_options *options, const char *name)
{
    bool named = false;
    for (char **word = options->command; *word; word++)
        named |= point_is_named_in(name, *word);
    for (char **entry = options->env.entries; *entry; entry++)
        named |= point_is_named_in(name, *entry);
    return named;
}

/* Fails if the batch could not reach the program. */
static int check_placeholders(const struct find_options *options, struct error *error)
{
    const struct config_template *config = &options->config;
    bool names_config = is_passed_on(options, POINT_CONFIG);
    if (names_config && !config->path)
        return error_set(error, "the command has {config}, but no --template says what to copy");
    if (config->path && !names_config)
        return error_set(error, "the program would not get the filled-in --template; put {config} "
                                "where the command names its config file");
    if (is_passed_on(options, POINT_BATCH) ||
        (config->path && point_is_named_in(POINT_BATCH, config->text)))
        return 0;
    if (config->path)
        return error_set(error, "'%s' has no {batch}; write it in place of the batch size",
                         config->path);
    return error_set(error, "the command has no {batch}; write it where the batch size goes, as "
                            "in --batch-size {batch}, or use --env or --template");
}

static void check_combinations(struct find_options *options)
{
    struct error error;
    if (!options->command)
        output_fail(EXIT_OWN_ERROR, "no command to run; write it after --, as in: bsguard find -- "
                                    "python train.py --batch-size {batch}");
    if (check_placeholders(options, &error) ||
        batch_set_init(&options->allowed, options->rules, &error))
        output_fail(EXIT_OWN_ERROR, "%s", error.message);
    if (options->prefer && !batch_allowed(&options->allowed, options->prefer))
        output_fail(EXIT_OWN_ERROR,
                    "--prefer %" PRIu64 " is ruled out by --min-batch, --max-batch, --multiple-of "
                    "or --divides",
                    options->prefer);
    if (options->goal == GOAL_FASTEST && options->guard.sim)
        output_fail(EXIT_OWN_ERROR, "--goal fastest needs a real GPU: the simulator runs no "
                                    "kernels, so it cannot tell how fast a batch is");
    if (options->goal == GOAL_FASTEST && options->prefer)
        output_fail(EXIT_OWN_ERROR, "--prefer keeps a size that fits, and --goal fastest chooses "
                                    "by speed; give one, or use --max-batch");
    if (options->patience && options->goal != GOAL_FASTEST)
        output_fail(EXIT_OWN_ERROR, "--patience has no effect without --goal fastest");
    if (options->headroom.millionths >= 1000000)
        output_fail(EXIT_OWN_ERROR, "--headroom: 100%% leaves nothing for the program");
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct find_options *options = state->input;
    struct pattern pattern;
    struct error error;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[1] = &options->advice;
        state->child_inputs[2] = &options->guard;
        break;
    case KEY_HEADROOM:
        if (amount_parse(span_of(text), SIZE_ZERO_OK, &options->headroom, &error))
            output_fail(EXIT_OWN_ERROR, "--headroom: %s", error.message);
        break;
    case KEY_GOAL:
        if (strcmp(text, "max") != 0 && strcmp(text, "fastest") != 0)
            output_fail(EXIT_OWN_ERROR, "--goal: '%.80s' is neither max nor fastest", text);
        options->goal = strcmp(text, "max") == 0 ? GOAL_MAX : GOAL_FASTEST;
        break;
    case KEY_PATIENCE:
        options->patience = (unsigned)flags_number("--patience", text, 1, PATIENCE_MAX);
        break;
    case KEY_PREFER:
        options->prefer = flags_number("--prefer", text, 1, BATCH_MAX);
        break;
    case KEY_MIN_BATCH:
        options->rules.min = flags_number("--min-batch", text, 1, BATCH_MAX);
        break;
    case KEY_MAX_BATCH:
        options->rules.max = flags_number("--max-batch", text, 1, BATCH_MAX);
        break;
    case KEY_MULTIPLE_OF:
        options->rules.multiple_of = flags_number("--multiple-of", text, 1, BATCH_MAX);
        break;
    case KEY_DIVIDES:
        options->rules.divides = flags_number("--divides", text, 1, BATCH_MAX);
        break;
    case KEY_STEPS:
        options->steps = flags_number("--steps", text, 0, STEPS_MAX);
        break;
    case KEY_SKIP_STEPS:
        options->skip_steps = flags_number("--skip-steps", text, 0, STEPS_MAX);
        break;
    case KEY_CONFIRM_STEPS:
        options->confirm_steps = flags_number("--confirm-steps", text, 0, STEPS_MAX);
        break;
    case KEY_STEP_REGEX:
        if (pattern_open(&pattern, text, &error))
            output_fail(EXIT_OWN_ERROR, "--step-regex: %s", error.message);
        options->step_regex_has_group = pattern.has_group;
        pattern_close(&pattern);
        options->step_regex = text;
        break;
    case KEY_TIMEOUT:
        options->timeout_ns = flags_duration_ns("--timeout", text);
        break;
    case KEY_ENV:
        add_variable(&options->env, text);
        break;
    case KEY_TEMPLATE:
        if (options->config.path)
            output_fail(EXIT_OWN_ERROR, "--template was given twice; {config} names one file");
        if (workspace_read_template(&options->config, text, &error))
            output_fail(EXIT_OWN_ERROR, "--template: %s", error.message);
        break;
    case KEY_LAUNCHER:
        options->launcher = split_launcher(text);
        break;
    case KEY_OUTPUT_DIR:
        options->output_dir = text;
        break;
    case KEY_RESUME:
        options->resume = text;
        break;
    case KEY_CSV:
        options->csv = report_path("--csv", text);
        break;
    case KEY_HTML:
        options->html = report_path("--html", text);
        break;
    case ARGP_KEY_ARG:
        options->command = flags_take_program(state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_child children[] = {
    {.argp = &output_argp},
    {&advice_argp, 0, "Advice, which is printed and never applied:", GROUP_ADVICE},
    {&guard_argp, 0, "Guarding (the default --limit is the memory that is free):", GROUP_GUARD},
    {0},
};

const struct argp find_argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "-- COMMAND [ARG...]",
    .doc = "Run COMMAND at several batch sizes and print the largest that fits. {batch} stands "
           "for the batch of one process, and {tmp} for a fresh folder that is removed after each "
           "trial. Exits with 1 if nothing fits."
           "\vExamples:\n"
           "  bsguard find -- python train.py --batch-size {batch} --out {tmp}\n"
           "  bsguard find --sim a100-40g -- python train.py bs={batch} out={tmp}\n"
           "  bsguard find --template run.yaml -- train --config {config} --out {tmp}\n"
           "  bsguard find --launcher 'srun -N2' -- ./train -b {batch} -o {tmp}",
    .children = children,
};

void find_options_parse(struct find_options *options, int argc, char **argv)
{
    *options = (struct find_options){
        .headroom = {.millionths = 50000},
        .steps = 10,
        .skip_steps = 3,
        .confirm_steps = 100,
        .timeout_ns = 600 * SECOND_NS,
    };
    env_init(&options->env, (char *[]){NULL});
    flags_parse(&find_argp, argc, argv, options);
    check_combinations(options);
}
