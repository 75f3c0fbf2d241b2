#include "cli/finder/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/finder/judging.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "cli/trial/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct request runner_request(const struct search *search)
{
    const struct find_options *options = &search->options;
    return (struct request){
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
}

static void prepare(const struct search *search, const struct workspace *space,
                    struct trial_run *run)
{
    run->executor = search->options.launcher ? &search->launcher.executor : &watch_executor;
    run->folder = space->folder;
    run->transcript.log = space->log;
    run->request = runner_request(search);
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
        struct trial_run *run = xcalloc(1, sizeof *run);
        prepare(search, &space, run);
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

/* A program may name another card for itself. It then gets no room there, not even for a context.
 */
static void keep_to_card(struct attempt *attempt)
{
    struct request *request = &attempt->run.request;
    attempt->limit =
        xasprintf("%" PRIu64 ",%s=%" PRIu64, MIB, attempt->card->uuid, attempt->card->trial_bytes);
    env_init(&attempt->env, request->env);
    env_set(&attempt->env, "CUDA_VISIBLE_DEVICES", "%s", attempt->visible);
    request->env = attempt->env.entries;
}

static int start_at(struct point point, const struct search *search, struct attempt *attempt,
                    struct pool *pool, struct error *error)
{
    const struct order *order = &attempt->record.order;
    struct request *request = &attempt->run.request;
    if (workspace_open(&attempt->space, search->store.folder, point_label(point).text, error))
        return EXIT_OWN_ERROR;
    prepare(search, &attempt->space, &attempt->run);
    request->steps = order->steps;
    request->read_byte = order->read_byte;
    judging_prepare(search, order, request);
    if (attempt->card)
        keep_to_card(attempt);
    else
        attempt->limit = cards_limit_text(&search->cards);
    guard_set(&request->guard, SETTING_LIMIT, attempt->limit);
    if (workspace_fill(&attempt->space, point, &search->options.config, request, error))
        return EXIT_OWN_ERROR;
    int code = pool_start(pool, &attempt->run);
    if (code)
        error_set(error, "%s", attempt->run.seen.start_error);
    return code;
}

static void release(struct attempt *attempt)
{
    workspace_close(&attempt->space);
    env_free(&attempt->env);
    free(attempt->limit);
}

bool runner_start(struct search *search, struct attempt *attempt, struct pool *pool)
{
    char batch[24];
    snprintf(batch, sizeof batch, "%" PRIu64, attempt->record.order.batch);
    struct point point = {&(struct point_value){POINT_BATCH, batch}, 1};
    search->failure_code = start_at(point, search, attempt, pool, &search->failure);
    if (search->failure_code)
        release(attempt);
    attempt->record.is_warm = attempt->run.is_warm;
    return !search->failure_code;
}

void runner_follow(struct attempt *attempt)
{
    const struct observation *seen = &attempt->run.seen;
    struct record *record = &attempt->record;
    uint64_t steps = seen->torch.backward_passes ?: seen->steps;
    record->elapsed_ns = awake_now_ns() - attempt->run.deadline.start_ns;
    if (!seen->attached)
        record->startup_ns = record->elapsed_ns;
    /* From after the warm-up, in which a model may be compiled; anew when passes take over. */
    if (attempt->first_steps <= attempt->run.request.skip_steps || steps < attempt->first_steps) {
        attempt->first_steps = steps;
        attempt->first_step_ns = record->elapsed_ns;
    }
    if (attempt->run.phase == RUN_GOING && steps > attempt->first_steps)
        record->step_ns =
            (record->elapsed_ns - attempt->first_step_ns) / (steps - attempt->first_steps);
}

bool runner_finish(struct search *search, struct attempt *attempt)
{
    struct record *record = &attempt->record;
    record->seen = attempt->run.seen;
    record->timeout_ns = search->options.timeout_ns;
    snprintf(record->folder, sizeof record->folder, "%s", basename(attempt->space.folder));
    release(attempt);
    if (record->seen.start_code) {
        search->failure_code = (int)record->seen.start_code;
        error_set(&search->failure, "%s", record->seen.start_error);
    }
    return !record->seen.start_code;
}

char *runner_log_path(const struct search *search, const struct record *record)
{
    return xasprintf("%s/%s/" TRANSCRIPT_FILE, search->store.folder, record->folder);
}
