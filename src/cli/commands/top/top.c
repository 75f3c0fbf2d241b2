/* bsguard top: the jobs, groups and processes on this node, live or once. */
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/commands/top/prometheus.h"
#include "cli/commands/top/screen.h"
#include "cli/commands/top/table.h"
#include "cli/job/folder.h"
#include "cli/job/snapshot_json.h"
#include "common/sys.h"

#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_INTERVAL_NS (50 * MS_NS)

static struct {
    bool once;
    const char *prometheus;
    uint64_t interval_ns; /* 0 if not given */
} options;

static const struct flag flags[] = {
    {"once", NULL, "Print once and exit, as with --json or without a terminal",
     .on = &options.once},
    {"prometheus", "FILE",
     "Write metrics for node_exporter's textfile collector in place of the table; - is standard "
     "output",
     .text = &options.prometheus},
    {"interval", "TIME",
     "Time between updates (default 1s). With --prometheus, keep rewriting the file",
     .duration_ns = &options.interval_ns},
    {.more = folder_flags},
    {0},
};

static int take_snapshot(struct snapshot *snapshot, struct error *error)
{
    *snapshot = (struct snapshot){0};
    if (snapshot_add(snapshot, PLACE_GROUP, folder_chosen(), error) ||
        snapshot_add(snapshot, PLACE_JOB, folder_chosen(), error))
        return -1;
    snapshot_drop_twins(snapshot);
    return 0;
}

static bool is_capable_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool wants_colour(void)
{
    return is_capable_terminal() && output_is_fancy();
}

static void draw_problem(FILE *out, const char *message)
{
    text_write_visible(out, message, INT_MAX);
    fputc('\n', out);
}

static void draw(FILE *out, int columns, void *context)
{
    (void)context;
    struct snapshot snapshot;
    struct error error;
    bool failed = take_snapshot(&snapshot, &error);
    table_write(out, &snapshot, columns, wants_colour());
    for (size_t i = 0; i < snapshot.problem_count; i++)
        draw_problem(out, snapshot.problems[i]);
    if (failed)
        draw_problem(out, error.message);
    snapshot_free(&snapshot);
}

static void report_once(bool print_table)
{
    struct snapshot snapshot;
    struct error error;
    output_check(take_snapshot(&snapshot, &error), &error);
    for (size_t i = 0; i < snapshot.problem_count; i++)
        output_warn("%s", snapshot.problems[i]);
    if (options.prometheus && prometheus_save(&snapshot, options.prometheus, &error))
        output_die("--prometheus: %s", error.message);
    if (print_table)
        table_write(stdout, &snapshot, screen_columns(), wants_colour());
    output_json(json_pack("{so so}", "groups", document_of_kind(&snapshot, PLACE_GROUP), "jobs",
                          document_of_kind(&snapshot, PLACE_JOB)));
    snapshot_free(&snapshot);
}

static int top_main(char **words)
{
    if (*words)
        output_die("top takes no argument, and was given '%.80s'", *words);
    if (options.prometheus && !*options.prometheus)
        output_die("--prometheus needs a file name, or - for standard output");
    if (options.interval_ns && options.interval_ns < LEAST_INTERVAL_NS)
        output_die("--interval: the least is 50ms");
    setlocale(LC_CTYPE, "");
    if (options.prometheus && strcmp(options.prometheus, "-") == 0 && !output_wants_text())
        output_die("--json and --prometheus cannot both use standard output");
    options.once |= output_wants_json();
    if (options.once && options.interval_ns)
        output_die("--interval repeats, so it cannot go with --once or --json");

    if (!options.once && !options.prometheus && is_capable_terminal()) {
        report_once(false); /* a folder that is refused ends the command here */
        screen_run(draw, NULL, options.interval_ns ? options.interval_ns : SECOND_NS);
        return 0;
    }
    for (;; sys_sleep(options.interval_ns)) {
        report_once(!options.prometheus && output_wants_text());
        if (!options.interval_ns || fflush(stdout))
            return 0;
    }
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch jobs and groups, or export them to Prometheus",
    .doc = "Show each group, job and process on this node, with its use, limit, peak and refusals."
           "\vExamples:\n"
           "  bsguard top\n"
           "  bsguard top --dir /var/lib/bsguard --json -\n"
           "  bsguard top --prometheus bsguard.prom --interval 15s",
    .flags = flags,
    .main = top_main,
};
