#include "cli/commands/find/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/find/judging.h"
#include "cli/commands/find/progress.h"
#include "cli/process/interrupt.h"
#include "cli/trial/pool.h"
#include "cli/trial/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct trial_run *new_run(const struct search *search, const struct workspace *space)
{
    const struct find_options *options = &search->options;
    struct trial_run *run = xcalloc(1, sizeof *run);
    run->executor = options->launcher ? &search->launcher.executor : &watch_executor;
    run->folder = space->folder;
    run->transcript.log = space->log;
    run->request = (struct request){
        .argv = options->command,
        .env = options->env.entries,
        .guard = options->guard,
        .cards = search->cards,
        .timeout_ns = options->timeout_ns,
        .counts_steps = true,
        .step_regex = options->step_regex,
        .skip_steps = options->skip_steps,
        .timed_steps = options->steps,
        .timed = !options->guard.sim,
    };
    return run;
}

int runner_probe(struct search *search, struct error *error)
{
    const struct env *given = &search->options.env;
    char **env = xcalloc(given->count + 1, sizeof *env);
    for (size_t i = 0, kept = 0; i < given->count; i++)
        if (!find_has_placeholder(given->entries[i]))
            env[kept++] = given->entries[i];

    struct workspace space = {0};
    int result;
    if (!search->options.launcher) {
        result = cards_probe(&search->cards, &search->options.guard, env, error);
    } else if (!(result = workspace_open(&space, search->store.folder, "probe", error))) {
        struct trial_run *run = new_run(search, &space);
        run->request.argv = (char *[]){NULL};
        run->request.env = env;
        result = launcher_probe(&search->launcher, run, &search->cards, error);
        if (result == -1 && !interrupt_signal() && !fflush(space.log))
            transcript_show_tail(space.log_path);
        free(run);
    }
    workspace_close(&space);
    free(env);
    return result;
}

static int run_at(struct point point, struct workspace *space, const struct search *search,
                  struct record *record, struct error *error)
{
    struct trial_run *run = new_run(search, space);
    char *limit = cards_limit_text(&search->cards);
    run->request.steps = record->order.steps;
    run->request.read_byte = record->order.read_byte;
    judging_prepare(search, &record->order, &run->request);
    guard_set(&run->request.guard, SETTING_LIMIT, limit);
    int code = EXIT_OWN_ERROR;
    if (!workspace_fill(space, point, &search->options.config, &run->request, error)) {
        struct pool pool = {0};
        progress_begin(&record->order,
                       run->request.awaited == AWAIT_ANYTHING && record->order.steps);
        for (pool_start(&pool, run); pool.count && !pool_turn(&pool);)
            progress_show(&run->seen);
        progress_clear();
        record->seen = run->seen;
        snprintf(record->folder, sizeof record->folder, "%s", basename(space->folder));
        if ((code = (int)run->seen.start_code))
            error_set(error, "%s", run->seen.start_error);
    }
    free(limit);
    free(run);
    return code;
}

static bool run_once(struct search *search, const struct order *order, struct record *record)
{
    *record = (struct record){.order = *order, .timeout_ns = search->options.timeout_ns};
    char batch[24];
    snprintf(batch, sizeof batch, "%" PRIu64, order->batch);
    struct point point = {&(struct point_value){POINT_BATCH, batch}, 1};
    struct workspace space;
    search->failure_code =
        workspace_open(&space, search->store.folder, point_label(point).text, &search->failure)
            ? EXIT_OWN_ERROR
            : run_at(point, &space, search, record, &search->failure);
    workspace_close(&space);
    if (search->failure_code || interrupt_signal())
        return false;
    judging_judge(search, record);
    progress_end(record);
    return true;
}

bool runner_run(struct search *search, const struct order *order, struct record *record)
{
    if (!run_once(search, order, record))
        return false;
    if (!history_was_disturbed(record, search->options.guard.sim))
        return true;
    const char *neighbour = record->seen.refusal.neighbour;
    output_note("%s; trying batch %" PRIu64 " once more",
                *neighbour ? neighbour : "the driver refused memory below the limit", order->batch);
    return run_once(search, order, record);
}

char *runner_log_path(const struct search *search, const struct record *record)
{
    return xasprintf("%s/%s/" TRANSCRIPT_FILE, search->store.folder, record->folder);
}
