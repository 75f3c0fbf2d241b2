#include "cli/finder/flags.h"

#include "cli/base/files.h"
#include "cli/base/output.h"
#include "cli/base/pattern.h"
#include "cli/base/redact.h"
#include "cli/render/advice.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

#define STEPS_MAX 1000000000
#define NOT_GIVEN UINT64_MAX
#define PATIENCE_MAX 30
#define TEMPLATE_MAX_BYTES (16 * MIB)

static struct find_options given = {
    .headroom = {.millionths = FIND_DEFAULT_HEADROOM_MILLIONTHS},
    .steps = FIND_DEFAULT_STEPS,
    .skip_steps = 3,
    .confirm_steps = NOT_GIVEN,
    .timeout_ns = 600 * SECOND_NS,
};

static const char *const batch_meanings[] = {
    [BATCH_OF_PROCESS] = "process", [BATCH_IN_TOTAL] = "total", NULL};

static int read_goal(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    given.goal = strcmp(text, "fastest") == 0 ? GOAL_FASTEST : GOAL_MAX;
    if (given.goal == GOAL_MAX && strcmp(text, "max") != 0)
        return error_set(error, "'%.80s' is neither max nor fastest", text);
    return 0;
}

static int check_name(const struct flag *flag, char *name, struct error *error)
{
    (void)flag;
    if (strcmp(name, POINT_CONFIG) == 0)
        return error_set(error, "{%s} is the path of --template; choose another name", name);
    return point_check_name(name, error);
}

static int read_within(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    if (!strchr(text, '%') && strcmp(text, "0") != 0)
        return error_set(error, "'%.80s' is not a percentage such as 5%%, or 0 for the exact edge",
                         text);
    given.has_within = true;
    return amount_parse(span_of(text), SIZE_ZERO_OK, &given.within, error);
}

static int read_accepted(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    for (struct span rest = span_of(text); rest.start;) {
        struct span word = span_trim(span_split(&rest, ','));
        char all[160] = "", *end = all;
        enum risk_kind kind = 0;
        for (; kind < RISK_KINDS && !span_equals_any_case(word, risk_names[kind]); kind++)
            end = stpcpy(stpcpy(end, kind ? ", " : ""), risk_names[kind]);
        if (kind == RISK_KINDS)
            return error_set(error, "'%.*s' is no risk; they are %s", SPAN_ARGS(word), all);
        given.accepts[kind] = true;
    }
    return 0;
}

static int check_regex(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    struct pattern pattern;
    if (pattern_open(&pattern, text, error))
        return -1;
    given.step_regex_has_group = pattern.has_group;
    pattern_close(&pattern);
    return 0;
}

static int read_variable(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    size_t length = strcspn(text, "=");
    if (!length || !text[length])
        return error_set(error, "'%.80s' is not NAME=VALUE", *redact_words((char *[]){text, NULL}));
    char *name = strndupa(text, length);
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        if (strcmp(name, setting_table[id].variable) == 0)
            return error_set(error, "%s is a setting of bsguard; give it as a flag", name);
    env_set(&given.env, name, "%s", text + length + 1);
    redact_learn_variable(text);
    memset(text + length + 1, '*', strlen(text + length + 1)); /* for ps */
    return 0;
}

static int read_template(const struct flag *flag, char *text, struct error *error)
{
    if (given.config.path)
        output_die("--%s was given twice; {config} names one file", flag->name);
    given.config = (struct config_template){text, files_read_text(text, TEMPLATE_MAX_BYTES, error)};
    return given.config.text ? 0 : -1;
}

static int read_launcher(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    wordexp_t words;
    if (wordexp(text, &words, WRDE_NOCMD | WRDE_UNDEF) || !words.we_wordc)
        return error_set(error,
                         "'%.80s' is not a plain command such as 'srun -N2'; check its quotes "
                         "and variables, or put it in a script",
                         text);
    given.launcher = words.we_wordv;
    return 0;
}

static int check_report(const struct flag *flag, char *path, struct error *error)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "--") == 0)
        output_die("--%s needs a file name: standard output holds the result", flag->name);
    return files_check_writable(path, error);
}

const struct flag finder_flags[] = {
    {.help = "Which size to look for:"},
    {"search", "NAME",
     "Search {NAME}, such as {seq}, in place of {batch}; memory may be quadratic in it",
     .text = &given.searched, .read = check_name},
    {"headroom", "SIZE",
     "Part of the limit kept back in every trial: 5% (the default), a size, or 0 for the bare edge",
     .amount = &given.headroom},
    {"goal", "GOAL", "max (the default), or fastest: the smallest size within 2% of the best speed",
     .read = read_goal},
    {"patience", "N", "With --goal fastest, doublings with no gain (3)", .number = &given.patience,
     1, PATIENCE_MAX},
    {"within", "SHARE",
     "Stop once a size that passed is this close to one that failed, as in 5%; 0 finds the "
     "exact edge",
     .read = read_within},
    {"prefer", "N", "Keep this size if it fits; otherwise only go down", .number = &given.prefer, 1,
     BATCH_MAX},
    {"min-batch", "N", "Run no smaller size (1)", .number = &given.rules.min, 1, BATCH_MAX},
    {"max-batch", "N", "Run no larger size", .number = &given.rules.max, 1, BATCH_MAX},
    {"multiple-of", "N", "Run only multiples of N", .number = &given.rules.multiple_of, 1,
     BATCH_MAX},
    {"divides", "N", "Run only sizes that divide N", .number = &given.rules.divides, 1, BATCH_MAX},
    {"batch-is", "WHOSE",
     "process (the default), or total if the program splits {batch} between its processes",
     .choice = &given.batch_is, batch_meanings},
    {"strict", NULL, "Print no batch, and exit with 125, if the answer has a risk",
     .on = &given.strict},
    {"accept", "KIND,...", "Print the batch despite these risks, such as no-training or rising",
     .read = read_accepted},
    {"run-steps", "N", "The real run's length, where the program does not show it (100000)",
     .number = &given.run_steps, 1, STEPS_MAX},
    {.help = "How each trial runs:"},
    {"expect", "WORK",
     "For PyTorch: training (a trial needs two optimizer steps), inference, or auto (the default), "
     "where the first trial runs until it trains, ends or times out",
     .choice = &given.expect, find_expect_names},
    {"steps", "N", "Stop a trial after N timed steps (10); 0 lets it finish",
     .number = &given.steps, 0, STEPS_MAX},
    {"skip-steps", "N", "Warm-up steps that are not timed (3)", .number = &given.skip_steps, 0,
     STEPS_MAX},
    {"step-regex", "REGEX",
     "Count steps in the output, not in the kernel launches; a first group is the step number",
     .text = &given.step_regex, .read = check_regex},
    {"confirm-steps", "N",
     "Run the answer for N steps (100) and its short later epochs; by default, a program with no "
     "loader goes on towards its end",
     .number = &given.confirm_steps, 0, STEPS_MAX},
    {"timeout", "TIME", "For each trial (10m); a bare number is seconds",
     .duration_ns = &given.timeout_ns},
    {"start", "HOW",
     "auto (the default) forks trials from a Python that has done the imports; cold starts each "
     "one anew",
     .choice = &given.start, start_names},
    {"jobs", "N",
     "Run up to N trials side by side, each real one on an idle card of its own (1, or on the "
     "simulator one for each processor)",
     .number = &given.jobs, 1, FIND_MOST_JOBS},
    {"env", "NAME=VALUE", "Set a variable, as in BATCH={batch}; may be repeated",
     .read = read_variable},
    {"template", "FILE",
     "Trials see FILE, whose path {config} names, with {batch} filled in; it is not changed",
     .read = read_template},
    {"launcher", "COMMAND", "Run each trial through this, as in 'srun -N2'", .read = read_launcher},
    {.more = writes_flags},
    {.help = "Results:"},
    {"output-dir", "FOLDER",
     "Keep logs and finished trials here; with --launcher, every node must see it",
     .text = &given.output_dir},
    {"resume", "FOLDER", "Continue the search that was kept there", .text = &given.resume},
    {"csv", "FILE", "Write the table as CSV", .text = &given.csv, .read = check_report},
    {"html", "FILE", "Write the table and its plots as one page", .text = &given.html,
     .read = check_report},
    {.more = output_flags},
    {.help = "Advice, which is printed and never applied:"},
    {.more = advice_flags},
    {.help = "Guarding (the default --limit is the memory that is free):"},
    {0},
};

/* bsguard.find() passes its `env` so, where ps does not show it. */
static void read_hidden_variables(void)
{
    for (unsigned i = 0;; i++) {
        char name[32];
        snprintf(name, sizeof name, "BSGUARD_ENV_%u", i);
        const char *entry = getenv(name);
        if (!entry)
            return;
        struct error error;
        if (read_variable(NULL, strdupa(entry), &error))
            output_die("--env: %s", error.message);
        unsetenv(name);
    }
}

struct find_options finder_from_flags(char **command)
{
    read_hidden_variables();
    given.guard = guard_from_flags();
    given.advice = advice_from_flags();
    given.command = command;
    given.has_confirm_steps = given.confirm_steps != NOT_GIVEN;
    if (!given.has_confirm_steps)
        given.confirm_steps = FIND_DEFAULT_CONFIRM_STEPS;
    if (!given.env.entries)
        env_init(&given.env, (char *[]){NULL});
    return given;
}
