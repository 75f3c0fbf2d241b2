/* bsguard top: the cards, their processes, the queue and the groups, live or once. */
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/commands/top/overview_json.h"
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

/* The machine at one moment. */
struct look {
    struct snapshot snapshot;
    struct queue queue;
    struct overview overview;
};

static struct monitor monitor;

/* NULL on a machine with no NVML, where the ledgers are all there is. */
static const struct monitor_view *look_at_cards(void)
{
    static bool has_started;
    struct error ignored;
    if (!has_started) {
        struct env env;
        env_init(&env, environ);
        monitor_lift_limits(&env);
        monitor_start(&monitor, &env, &ignored);
        env_free(&env);
    }
    has_started = true;
    if (monitor.view && monitor_look(&monitor, true, &ignored))
        monitor_stop(&monitor);
    return monitor.view;
}

/* On failure it holds what could be read. */
static int take_look(struct look *look, struct error *error)
{
    *look = (struct look){0};
    const struct monitor_view *view = look_at_cards();
    int result =
        snapshot_add(&look->snapshot, PLACE_GROUP, folder_chosen(), error) ||
        snapshot_add(&look->snapshot, PLACE_JOB, folder_chosen(), error) ||
        queue_open(&look->queue, &(struct env){.entries = environ}, folder_chosen(), error) ||
        queue_read(&look->queue, error);
    snapshot_drop_twins(&look->snapshot);
    look->overview = overview_make(view, &look->snapshot, &look->queue);
    return result;
}

static void free_look(struct look *look)
{
    overview_free(&look->overview);
    queue_close(&look->queue);
    snapshot_free(&look->snapshot);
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
    struct look look;
    struct error error;
    bool failed = take_look(&look, &error);
    table_write(out, &look.overview, &look.snapshot, columns, wants_colour());
    for (size_t i = 0; i < look.snapshot.problem_count; i++)
        draw_problem(out, look.snapshot.problems[i]);
    if (failed)
        draw_problem(out, error.message);
    free_look(&look);
}

static void report_once(bool print_table)
{
    struct look look;
    struct error error;
    output_check(take_look(&look, &error), &error);
    for (size_t i = 0; i < look.snapshot.problem_count; i++)
        output_warn("%s", look.snapshot.problems[i]);
    if (options.prometheus &&
        prometheus_save(&look.snapshot, &look.overview, options.prometheus, &error))
        output_die("--prometheus: %s", error.message);
    if (print_table)
        table_write(stdout, &look.overview, &look.snapshot, screen_columns(), wants_colour());
    output_json(json_pack("{so so so so}", "cards", overview_cards_json(&look.overview), "queue",
                          overview_queue_json(&look.overview), "groups",
                          document_of_kind(&look.snapshot, PLACE_GROUP), "jobs",
                          document_of_kind(&look.snapshot, PLACE_JOB)));
    free_look(&look);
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
    place_serves_root = true;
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
    .summary = "Watch the cards, their processes and the queue, or export them to Prometheus",
    .doc = "Show each card with its free memory, each process with its user and limit, the jobs "
           "that wait for a card, and the groups."
           "\vExamples:\n"
           "  bsguard top\n"
           "  bsguard top --dir /var/lib/bsguard --json -\n"
           "  bsguard top --prometheus bsguard.prom --interval 15s",
    .flags = flags,
    .main = top_main,
};
