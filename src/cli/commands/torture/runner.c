#include "cli/commands/torture/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/plan.h"
#include "cli/commands/torture/replay.h"
#include "cli/commands/torture/show.h"
#include "cli/process/host.h"
#include "cli/process/interrupt.h"
#include "cli/trial/scheduler.h"
#include "cli/trial/watch.h"
#include "common/sys.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#define CLEAN_TIMEOUT_NS (600 * SECOND_NS)
#define SHORTEST_TIMEOUT_NS (10 * SECOND_NS)

enum {
    TIMEOUT_FACTOR = 10, /* times the clean run */
    OUTPUT_BYTES = 2048,
};

struct runner {
    struct torture *torture;
    struct scheduler scheduler;
    char *env[2];
    struct torture_case clean; /* a case with no site */
    size_t next;               /* every case before it is done or running */
    bool needs_plain_runs; /* a case has differed from the clean run, but not when run as it was */
    int code;
    struct error *error;
};

struct case_run {
    struct trial_run run;
    struct torture_case *one;
    char *trace, *rules, *layer;
    bool gave_way;
};

static void release(struct case_run *running, bool keeps_trace)
{
    if (!keeps_trace)
        paths_remove_tree(running->trace);
    layer_drop(running->layer);
    free(running->layer);
    free(running->trace);
    free(running->rules);
    free(running);
}

static int failure_of(const struct trial_run *run, struct error *error)
{
    if (run->seen.start_code)
        error_set(error, "%s", run->seen.start_error);
    return (int)run->seen.start_code;
}

static int start(struct runner *runner, struct torture_case *one)
{
    const struct torture *torture = runner->torture;
    struct case_run *running = xcalloc(1, sizeof *running);
    struct trial_run *run = &running->run;
    running->one = one;
    running->trace = one->site ? xasprintf("%s/case-%td", torture->traces, one - torture->cases + 1)
                               : xasprintf("%s/clean", torture->traces);
    run->executor = &watch_executor;
    run->owner = running;
    run->request = (struct request){
        torture->program,      runner->env,
        torture->guard,        .timeout_ns = torture->timeout_ns ?: CLEAN_TIMEOUT_NS,
        .grace_ns = SECOND_NS, .watches_handlers = true};
    run->request.guard.settings.text[SETTING_TRACE] = span_of(running->trace);
    if (one->site)
        run->request.guard.settings.text[SETTING_INJECT] =
            span_of(running->rules = replay_rules(torture, one));
    scheduler_prepare(&runner->scheduler, run, one->must_run_plainly || runner->needs_plain_runs);
    bool is_ready =
        layer_is_inherited() || (running->layer = layer_make(NULL, false, runner->error));
    run->request.scratch = run->request.layer = running->layer;
    if (is_ready)
        pool_start(&runner->scheduler.pool, run);
    int code = is_ready ? failure_of(run, runner->error) : EXIT_OWN_ERROR;
    one->is_running = !code;
    if (code)
        release(running, torture->keep_traces);
    return code;
}

static char *last_output(const struct trial_run *run)
{
    char *all = transcript_last_bytes(&run->transcript, TRANSCRIPT_TAIL_BYTES);
    if (run->child.has_adopted)
        warm_drop_complaints(all);
    char *last = xstrdup(all + excess(strlen(all), OUTPUT_BYTES));
    free(all);
    return last;
}

static void read_ending(const struct trial_run *run, struct torture_case *one)
{
    one->is_out_of_step = run->seen.notes.out_of_step && one->site;
    if (!one->is_out_of_step)
        sim_notes_tell(&run->seen.notes, output_warn);
    one->status = run->child.status;
    one->timed_out = run->seen.timed_out;
    one->elapsed_ns = run->elapsed_ns;
    one->injected = run->usage.injected;
    one->output = last_output(run);
    if (run->seen.survivors)
        output_warn("some of the program's processes could not be ended, even by SIGKILL");
}

static int check_clean_run(const struct torture_case *one, const struct usage *usage,
                           struct error *error)
{
    if (one->timed_out || one->status) {
        show_output(stderr, one->output, "  | ");
        return error_set(error, "with no fault injected the program %s; it must succeed first",
                         one->timed_out ? "did not finish within the --timeout"
                                        : child_status_text(one->status).text);
    }
    if (!usage->processes)
        return error_set(error, "no process attached: the program did not use CUDA, or it defeats "
                                "preloading ('bsguard doctor -- COMMAND' tells which)");
    return 0;
}

/* Ranks meet at a port, which is the same in each case unless the program sees to it. */
static void settle_pace(struct runner *runner)
{
    struct torture *torture = runner->torture;
    struct scheduler *scheduler = &runner->scheduler;
    if (scheduler->is_by_default && torture->clean.process_count > 1)
        scheduler->most = 1;
    /* Cases that outnumber the processors each get only a share of one. */
    uint64_t crowding = 1 + (scheduler->most - 1) / host_processors();
    torture->timeout_ns =
        torture->timeout_ns
            ?: MAX(runner->clean.elapsed_ns * TIMEOUT_FACTOR * crowding, SHORTEST_TIMEOUT_NS);
}

static int take_in_clean(struct runner *runner, const struct case_run *running)
{
    struct torture *torture = runner->torture;
    read_ending(&running->run, &runner->clean);
    if (check_clean_run(&runner->clean, &running->run.usage, runner->error) ||
        plan_cases(torture, running->trace, runner->error))
        return EXIT_OWN_ERROR;
    settle_pace(runner);
    output_note("the clean run made requests at %zu site%s: %zu case%s, each with %s to finish",
                torture->site_count, torture->site_count == 1 ? "" : "s", torture->case_count,
                torture->case_count == 1 ? "" : "s", duration_text(torture->timeout_ns).text);
    return 0;
}

static bool has_lost_its_port(const struct trial_run *run)
{
    if (!run->had_company)
        return false;
    char *output = transcript_last_bytes(&run->transcript, TRANSCRIPT_TAIL_BYTES);
    bool has = strcasestr(output, strerror(EADDRINUSE));
    free(output);
    return has;
}

/* Returns false if the case must run again. Another case may have had its port, and a driver may
 * not start in a fork. */
static bool take_in_case(struct runner *runner, const struct case_run *running)
{
    struct torture *torture = runner->torture;
    struct torture_case *one = running->one;
    const struct trial_run *run = &running->run;
    bool reached = run->usage.rules_fired & 1;
    if (running->gave_way)
        return false;
    if ((!reached && (run->had_company || run->child.has_adopted)) || has_lost_its_port(run)) {
        one->must_run_plainly = true;
        return false;
    }
    runner->needs_plain_runs |= reached && one->must_run_plainly;
    read_ending(run, one);
    if (run->usage.driver_refusals && !torture->clean.holdings.refusals)
        output_warn("the card really ran out of memory in some cases, which their replay lines "
                    "will not repeat%s",
                    run->had_company && !torture->guard.sim ? "; lower --parallel" : "");
    cases_judge(torture, one, running->trace, reached);
    show_progress(torture, one);
    return true;
}

static void take_in(void *context, struct trial_run *run)
{
    struct runner *runner = context;
    struct case_run *running = run->owner;
    bool stands = true;
    running->one->is_running = false;
    runner->code = runner->code ?: failure_of(run, runner->error);
    if (!runner->code && !interrupt_signal() && !running->one->site)
        runner->code = take_in_clean(runner, running);
    else if (!runner->code && !interrupt_signal())
        stands = take_in_case(runner, running);
    if (!stands)
        runner->next = MIN(runner->next, (size_t)(running->one - runner->torture->cases));
    release(running, stands && runner->torture->keep_traces);
}

static void give_way(void *context, struct trial_run *run)
{
    (void)context;
    ((struct case_run *)run->owner)->gave_way = true;
}

static bool may_start(struct runner *runner, const struct torture_case *one)
{
    const struct pool *pool = &runner->scheduler.pool;
    const struct case_run *oldest = pool->count ? pool->runs[0]->owner : NULL;
    if (oldest &&
        (runner->needs_plain_runs || one->must_run_plainly || oldest->one->must_run_plainly))
        return false;
    struct error why_held;
    bool has_room = scheduler_has_room(&runner->scheduler, &why_held);
    if (*why_held.message && !runner->scheduler.is_by_default)
        output_note("--parallel is held to %zu, because %s", runner->scheduler.most,
                    why_held.message);
    return has_room;
}

static bool fill(void *context)
{
    struct runner *runner = context;
    const struct torture *torture = runner->torture;
    const struct pool *pool = &runner->scheduler.pool;
    while (!runner->code && !interrupt_signal() && runner->next < torture->case_count) {
        struct torture_case *one = &torture->cases[runner->next];
        bool is_waiting = !one->done && !one->is_running;
        if (is_waiting && !may_start(runner, one))
            break;
        runner->code = is_waiting ? start(runner, one) : 0;
        runner->next++;
    }
    for (size_t i = 0; runner->code && i < pool->count; i++)
        pool->runs[i]->must_stop = true;
    return pool->count;
}

int runner_run(struct torture *torture, struct error *error)
{
    /* ASan would turn the crash that it catches into exit code 1, which reads as a clean exit. */
    const char *asan = getenv("ASAN_OPTIONS") ?: "";
    struct runner runner = {
        torture,
        {torture->parallel ?: scheduler_default_most(&torture->guard),
         .is_by_default = !torture->parallel},
        {xasprintf("ASAN_OPTIONS=abort_on_error=1%s%s", *asan ? ":" : "", asan)},
        .error = error};
    if (torture->start != START_COLD)
        runner.scheduler.warm =
            warm_open(&(struct request){.env = runner.env, .guard = torture->guard}, NULL);
    runner.code = start(&runner, &runner.clean);
    scheduler_run(&runner.scheduler, &(struct workload){fill, NULL, give_way, take_in, &runner});
    free(runner.clean.output);
    free(runner.env[0]);
    return runner.code;
}
