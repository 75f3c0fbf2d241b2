#include "cli/commands/find/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/commands/find/progress.h"
#include "cli/process/interrupt.h"
#include "cli/trial/verdict.h"
#include "cli/trial/watch.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What one trial has on disk. */
struct workspace {
    char *folder, *log_path, *tmp, *config, *trace;
    FILE *log;
};

static int cannot_write(const char *path, struct error *error)
{
    return error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static int open_workspace(struct workspace *space, const struct search *search, const char *label,
                          struct error *error)
{
    *space = (struct workspace){.folder = store_make_folder(&search->store, label, error)};
    if (!space->folder)
        return -1;
    space->log_path = xasprintf("%s/" TRANSCRIPT_FILE, space->folder);
    space->tmp = xasprintf("%s/tmp", space->folder);
    if (mkdir(space->tmp, 0777) || !(space->log = fopen(space->log_path, "we")))
        return cannot_write(space->folder, error);
    return 0;
}

static void close_workspace(struct workspace *space)
{
    if (space->log && (ferror(space->log) | fclose(space->log)))
        output_warn("the trials' output could not all be kept; is the disk full?");
    if (space->tmp)
        paths_remove_tree(space->tmp);
    free(space->folder);
    free(space->log_path);
    free(space->tmp);
    free(space->config);
    free(space->trace);
}

/* The copy keeps its name, by which programs tell the format. */
static int write_config(struct workspace *space, const struct config_template *config,
                        struct placeholders *values, struct error *error)
{
    char *folder = xasprintf("%s/config", space->folder);
    values->config = space->config = xasprintf("%s/%s", folder, basename(config->path));
    char *text = placeholders_fill(config->text, values);
    FILE *file = mkdir(folder, 0700) ? NULL : fopen(space->config, "we");
    bool failed = !file || (fputs(text, file) == EOF) | fclose(file);
    int result = failed ? cannot_write(space->config, error) : 0;
    free(text);
    free(folder);
    return result;
}

/* Traces of several trials in one folder would read as one program. */
static void separate_trace(struct workspace *space, struct guard_options *guard)
{
    struct span chosen = guard->settings.text[SETTING_TRACE];
    if (!chosen.length)
        return;
    char *parent = xasprintf("%.*s", (int)chosen.length, chosen.start);
    mkdir(parent, 0777);
    space->trace = xasprintf("%s/%s", parent, basename(space->folder));
    guard_set(guard, SETTING_TRACE, space->trace);
    free(parent);
}

static struct request request_of(const struct search *search)
{
    const struct find_options *options = &search->options;
    return (struct request){
        .guard = options->guard,
        .cards = search->cards,
        .step_regex = options->step_regex,
        .skip_steps = options->skip_steps,
        .timed_steps = options->steps,
        .timed = !options->guard.sim,
        .timeout_ns = options->timeout_ns,
    };
}

int runner_probe(struct search *search, struct error *error)
{
    const struct env *given = &search->options.env;
    struct request request = request_of(search);
    request.argv = (char *[]){NULL};
    request.env = xcalloc(given->count + 1, sizeof *request.env);
    for (size_t i = 0, kept = 0; i < given->count; i++)
        if (!placeholders_appear_in(given->entries[i]))
            request.env[kept++] = given->entries[i];

    struct workspace space = {0};
    int result;
    if (!search->launcher.words) {
        result = cards_probe(&search->cards, &request.guard, request.env, error);
    } else if (!(result = open_workspace(&space, search, "probe", error))) {
        result = launcher_probe(&search->launcher, &request, space.folder, space.log,
                                &search->cards, error);
        if (result == -1 && !interrupt_signal() && !fflush(space.log))
            transcript_show_tail(space.log_path);
    }
    close_workspace(&space);
    free(request.env);
    return result;
}

static void run_here(const struct request *request, FILE *log, struct observation *seen)
{
    struct deadline deadline = {request->timeout_ns, .start_ns = sys_now_ns()};
    struct watch *watch = watch_start(request, log, false, seen);
    if (!watch)
        return;
    do {
        watch_look(watch, seen);
        progress_show(seen);
    } while (!interrupt_signal() && !observation_is_final(seen, &deadline, sys_now_ns()));
    watch_complete(watch, seen);
    watch_finish(watch, seen);
}

static void run_in(struct workspace *space, const struct search *search,
                   const struct placeholders *values, struct record *record)
{
    struct request request = request_of(search);
    request.argv = placeholders_fill_all(search->options.command, values);
    request.env = placeholders_fill_all(search->options.env.entries, values);
    request.steps = record->order.steps;
    request.read_byte = record->order.read_byte;
    char *limit = cards_limit_text(&search->cards);
    guard_set(&request.guard, SETTING_LIMIT, limit);
    separate_trace(space, &request.guard);

    progress_begin(&record->order);
    if (search->launcher.words)
        launcher_run(&search->launcher, &request, space->folder, space->log, progress_show,
                     &record->seen);
    else
        run_here(&request, space->log, &record->seen);
    progress_clear();
    free(limit);
    placeholders_free_all(request.argv);
    placeholders_free_all(request.env);
}

static void judge(const struct search *search, struct record *record)
{
    const struct find_options *options = &search->options;
    bool is_long = record->order.steps > options->steps;
    struct verdict_rules rules = {
        .expects_steps = options->step_regex ||
                         history_showed_steps_below(&search->history, record->order.batch),
        .enough_steps = is_long ? options->skip_steps + options->steps : 0,
    };
    record->verdict = verdict_of(&record->seen, rules, &record->why);
}

static bool run_once(struct search *search, const struct order *order, struct record *record)
{
    *record = (struct record){.order = *order};
    const struct observation *seen = &record->seen;
    char label[32];
    snprintf(label, sizeof label, "batch-%" PRIu64, order->batch);
    struct workspace space;
    int result = open_workspace(&space, search, label, &search->failure);
    struct placeholders values = {.batch = strchr(label, '-') + 1, .tmp = space.tmp};
    if (!result && search->options.config.path)
        result = write_config(&space, &search->options.config, &values, &search->failure);
    if (!result) {
        snprintf(record->folder, sizeof record->folder, "%s", basename(space.folder));
        run_in(&space, search, &values, record);
    }
    close_workspace(&space);

    search->failure_code = result ? EXIT_OWN_ERROR : (int)seen->start_code;
    if (seen->start_code)
        error_set(&search->failure, "%s", seen->start_error);
    if (search->failure_code || interrupt_signal())
        return false;
    judge(search, record);
    progress_end(record);
    return true;
}

bool runner_run(struct search *search, const struct order *order, struct record *record)
{
    if (!run_once(search, order, record))
        return false;
    if (!record->seen.driver_refusals || search->options.guard.sim)
        return true;
    output_note("the driver refused memory below the limit; trying batch %" PRIu64 " once more",
                order->batch);
    return run_once(search, order, record);
}

char *runner_log_path(const struct search *search, const struct record *record)
{
    return xasprintf("%s/%s/" TRANSCRIPT_FILE, search->store.folder, record->folder);
}
