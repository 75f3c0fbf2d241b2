#include "cli/commands/torture/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/show.h"
#include "cli/process/interrupt.h"
#include "cli/trial/pool.h"
#include "cli/trial/watch.h"
#include "common/sys.h"

#include <stdlib.h>

#define CLEAN_TIMEOUT_NS (600 * SECOND_NS)
#define SHORTEST_TIMEOUT_NS (10 * SECOND_NS)

enum {
    TIMEOUT_FACTOR = 10, /* times the clean run */
    OUTPUT_BYTES = 2048,
};

struct case_run {
    struct trial_run run;
    struct torture_case *one;
    char *trace, *rules, *layer, *env[2];
};

static void release(const struct torture *torture, struct case_run *running)
{
    if (!torture->keep_traces)
        paths_remove_tree(running->trace);
    layer_drop(running->layer);
    free(running->layer);
    free(running->trace);
    free(running->rules);
    free(running->env[0]);
    free(running);
}

static int failure_of(const struct trial_run *run, struct error *error)
{
    if (run->seen.start_code)
        error_set(error, "%s", run->seen.start_error);
    return (int)run->seen.start_code;
}

/* The clean run is a case with no site. */
static int start(const struct torture *torture, struct pool *pool, struct torture_case *one,
                 struct error *error)
{
    struct case_run *running = xcalloc(1, sizeof *running);
    struct trial_run *run = &running->run;
    running->one = one;
    running->trace = one->site ? xasprintf("%s/case-%td", torture->traces, one - torture->cases + 1)
                               : xasprintf("%s/clean", torture->traces);
    /* ASan would turn the crash that it catches into exit code 1, which reads as a clean exit. */
    const char *asan = getenv("ASAN_OPTIONS") ?: "";
    running->env[0] = xasprintf("ASAN_OPTIONS=abort_on_error=1%s%s", *asan ? ":" : "", asan);
    run->executor = &watch_executor;
    run->owner = running;
    run->request = (struct request){torture->program, running->env, torture->guard,
                                    .timeout_ns = torture->timeout_ns ?: CLEAN_TIMEOUT_NS,
                                    .grace_ns = SECOND_NS};
    run->request.guard.settings.text[SETTING_TRACE] = span_of(running->trace);
    if (one->site)
        run->request.guard.settings.text[SETTING_INJECT] =
            span_of(running->rules = cases_rules(torture, one));
    bool is_ready = layer_is_inherited() || (running->layer = layer_make(NULL, false, error));
    run->request.scratch = run->request.layer = running->layer;
    if (is_ready)
        pool_start(pool, run);
    int code = is_ready ? failure_of(run, error) : EXIT_OWN_ERROR;
    if (code)
        release(torture, running);
    return code;
}

static void read_ending(const struct trial_run *run, struct torture_case *one)
{
    sim_notes_tell(&run->seen.notes, output_warn);
    one->status = run->child.status;
    one->timed_out = run->seen.timed_out;
    one->elapsed_ns = run->elapsed_ns;
    one->injected = run->usage.injected;
    one->output = transcript_last_bytes(&run->transcript, OUTPUT_BYTES);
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

int runner_clean(struct torture *torture, struct error *error)
{
    struct torture_case clean = {0};
    struct pool pool = {0};
    int result = start(torture, &pool, &clean, error);
    if (result)
        return result;
    struct trial_run *run;
    while (!(run = pool_turn(&pool)))
        continue;
    struct case_run *running = run->owner;
    read_ending(run, &clean);
    if (!interrupt_signal() &&
        (failure_of(run, error) || check_clean_run(&clean, &run->usage, error) ||
         cases_plan(torture, running->trace, error)))
        result = EXIT_OWN_ERROR;
    release(torture, running);
    free(clean.output);

    /* Cases that outnumber the processors each get only a share of one. */
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t crowding = 1 + (torture->parallel - 1) / (uint64_t)(processors > 0 ? processors : 1);
    uint64_t scaled_ns = clean.elapsed_ns * TIMEOUT_FACTOR * crowding;
    if (!torture->timeout_ns)
        torture->timeout_ns = scaled_ns > SHORTEST_TIMEOUT_NS ? scaled_ns : SHORTEST_TIMEOUT_NS;
    return result;
}

static void judge(struct torture *torture, const struct case_run *running)
{
    const struct usage *usage = &running->run.usage;
    read_ending(&running->run, running->one);
    if (usage->driver_refusals && !torture->clean.refusals)
        output_warn("the card really ran out of memory in some cases, which their replay lines "
                    "will not repeat%s",
                    torture->parallel > 1 ? "; lower --parallel" : "");
    cases_judge(torture, running->one, running->trace, usage->rules_fired & 1);
    show_progress(torture, running->one);
}

int runner_cases(struct torture *torture, struct error *error)
{
    struct pool pool = {0};
    int result = 0;
    for (size_t next = 0;;) {
        while (!result && !interrupt_signal() && next < torture->case_count &&
               pool.count < torture->parallel)
            result = start(torture, &pool, &torture->cases[next++], error);
        if (!pool.count)
            return result;
        for (size_t i = 0; result && i < pool.count; i++)
            pool.runs[i]->must_stop = true;
        struct trial_run *run = pool_turn(&pool);
        if (run && !result && !(result = failure_of(run, error)) && !interrupt_signal())
            judge(torture, run->owner);
        if (run)
            release(torture, run->owner);
    }
}
