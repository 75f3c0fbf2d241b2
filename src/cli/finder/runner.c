#include "cli/finder/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/finder/judging.h"
#include "cli/finder/need.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "cli/trial/watch.h"
#include "common/sys.h"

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
        if (!options_vary_in(&search->options, given->entries[i]))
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

static void move_to_larger_card(const struct search *search, struct attempt *attempt)
{
    struct guard_options *guard = &attempt->run.request.guard;
    guard->sim = attempt->larger_card = need_larger_card(search);
    attempt->limit = xasprintf("%" PRIu64, need_larger_bytes(search));
    guard_set(guard, SETTING_RESERVE, "0");
}

/* With no trace, the need is still measured. Other nodes could not see the folder. */
static void follow_trace(const struct search *search, struct attempt *attempt)
{
    if (search->options.launcher)
        return;
    attempt->follower = xcalloc(1, sizeof *attempt->follower);
    if (follower_open(attempt->follower, &attempt->run.request.guard, &(struct error){0}))
        runner_forget_trace(attempt);
}

void runner_forget_trace(struct attempt *attempt)
{
    if (attempt->follower)
        follower_close(attempt->follower);
    free(attempt->follower);
    attempt->follower = NULL;
}

static int start_at(struct point point, const char *label, const struct search *search,
                    struct attempt *attempt, struct pool *pool, struct error *error)
{
    const struct order *order = &attempt->record.order;
    struct request *request = &attempt->run.request;
    if (workspace_open(&attempt->space, search->store.folder, label, error))
        return EXIT_OWN_ERROR;
    prepare(search, &attempt->space, &attempt->run);
    request->steps = order->steps;
    request->read_byte = order->read_byte;
    judging_prepare(search, order, request);
    if (attempt->is_on_larger_card)
        move_to_larger_card(search, attempt);
    else if (attempt->card)
        keep_to_card(attempt);
    else
        attempt->limit = cards_limit_text(&search->cards);
    guard_set(&request->guard, SETTING_LIMIT, attempt->limit);
    if (workspace_fill(&attempt->space, point, &search->options.config, request,
                       search->options.launcher, error))
        return EXIT_OWN_ERROR;
    if (attempt->is_on_larger_card)
        follow_trace(search, attempt);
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
    free(attempt->larger_card);
}

bool runner_start(struct search *search, struct attempt *attempt, struct pool *pool)
{
    char batch[24];
    snprintf(batch, sizeof batch, "%" PRIu64, attempt->record.order.batch);
    const struct find_options *options = &search->options;
    struct point_value *values = xcalloc(options->values.count + 1, sizeof *values);
    struct point point = {values, 0};
    if (options->searched)
        values[point.count++] = (struct point_value){options->searched, batch};
    struct point_label label = point.count ? point_label(point) : (struct point_label){"run"};
    for (size_t i = 0; i < options->values.count; i++)
        values[point.count++] = options->values.values[i];
    search->failure_code = start_at(point, attempt->is_on_larger_card ? "larger-card" : label.text,
                                    search, attempt, pool, &search->failure);
    free(values);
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
    if (attempt->follower && sys_now_ns() >= attempt->next_read_ns)
        attempt->next_read_ns = follower_read(attempt->follower);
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
