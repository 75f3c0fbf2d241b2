#include "cli/commands/torture/runner.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/show.h"
#include "cli/job/job.h"
#include "cli/job/usage.h"
#include "cli/process/child.h"
#include "cli/process/interrupt.h"
#include "common/sys.h"

#include <stdlib.h>

#define CLEAN_TIMEOUT_NS (600 * SECOND_NS)
#define SHORTEST_TIMEOUT_NS (10 * SECOND_NS)

enum {
    TIMEOUT_FACTOR = 10, /* times the clean run */
    OUTPUT_BYTES = 2048,
};

struct run {
    struct torture_case *one; /* NULL while the place is free */
    struct job job;
    struct child child;
    char *trace;
    uint64_t start_ns;
    bool timed;
    size_t output_bytes;
    char output[OUTPUT_BYTES + 1];
};

static void keep_output(void *context, const char *bytes, size_t count)
{
    struct run *run = context;
    if (count > OUTPUT_BYTES) {
        bytes += count - OUTPUT_BYTES;
        count = OUTPUT_BYTES;
    }
    size_t kept =
        run->output_bytes + count > OUTPUT_BYTES ? OUTPUT_BYTES - count : run->output_bytes;
    memmove(run->output, run->output + run->output_bytes - kept, kept);
    for (size_t i = 0; i < count; i++)
        run->output[kept + i] = (char)(bytes[i] ?: '?');
    run->output_bytes = kept + count;
    run->output[run->output_bytes] = '\0';
}

static void release(const struct torture *torture, struct run *run)
{
    job_close(&run->job);
    if (!torture->keep_traces)
        paths_remove_tree(run->trace);
    free(run->trace);
    run->one = NULL;
}

/* The clean run is a case with no site. */
static int start(const struct torture *torture, struct run *run, struct torture_case *one,
                 struct error *error)
{
    *run = (struct run){.one = one};
    run->trace = one->site ? xasprintf("%s/case-%td", torture->traces, one - torture->cases + 1)
                           : xasprintf("%s/clean", torture->traces);
    char *rules = one->site ? cases_rules(torture, one) : NULL;
    struct guard_options guard = torture->guard;
    guard.settings.text[SETTING_TRACE] = span_of(run->trace);
    if (rules)
        guard.settings.text[SETTING_INJECT] = span_of(rules);
    int result = job_open(&run->job, &guard, error) ? EXIT_OWN_ERROR : 0;
    free(rules);
    /* ASan would turn the crash that it catches into exit code 1, which reads as a clean exit. */
    if (!result)
        env_prepend(&run->job.env, "ASAN_OPTIONS", "abort_on_error=1");
    run->start_ns = sys_now_ns();
    struct child_spec spec = {
        torture->program, run->job.env.entries, SECOND_NS, keep_output, run, job_remove_leftovers,
        &run->job};
    if (result || (result = child_start(&run->child, &spec, error)))
        release(torture, run);
    return result;
}

/* Notes the run's end, or stops it when its time is up. Returns how long it can be left alone. */
static uint64_t watch(struct run *run, uint64_t timeout_ns)
{
    if (run->timed)
        return SECOND_NS;
    uint64_t elapsed_ns = sys_now_ns() - run->start_ns;
    if (!run->child.exited && elapsed_ns < timeout_ns && !interrupt_signal())
        return timeout_ns - elapsed_ns;
    run->timed = true;
    run->one->elapsed_ns = elapsed_ns;
    run->one->timed_out = !run->child.exited;
    child_stop(&run->child);
    return 0;
}

static void read_job(const struct run *run, struct usage *usage)
{
    usage_read(&run->job.file, usage);
    job_tell_simulator_notes(&run->job, output_warn);
    run->one->status = run->child.status;
    run->one->injected = usage->injected;
    if (run->child.survivors)
        output_warn("some of the program's processes could not be ended, even by SIGKILL");
}

static int check_clean_run(const struct run *run, const struct usage *usage, struct error *error)
{
    if (run->one->timed_out || run->one->status) {
        show_output(stderr, run->output, "  | ");
        return error_set(error, "with no fault injected the program %s; it must succeed first",
                         run->one->timed_out ? "did not finish within the --timeout"
                                             : child_status_text(run->one->status).text);
    }
    if (!usage->processes)
        return error_set(error, "no process attached: the program did not use CUDA, or it defeats "
                                "preloading ('bsguard doctor -- COMMAND' tells which)");
    return 0;
}

int runner_clean(struct torture *torture, struct error *error)
{
    struct torture_case clean = {0};
    struct run run;
    int result = start(torture, &run, &clean, error);
    if (result)
        return result;
    uint64_t timeout_ns = torture->timeout_ns ?: CLEAN_TIMEOUT_NS;
    for (uint64_t wait_ns = 0; !run.child.gone; wait_ns = watch(&run, timeout_ns))
        child_wait(&(struct child *){&run.child}, 1, wait_ns);
    struct usage usage;
    read_job(&run, &usage);
    if (!interrupt_signal() &&
        (check_clean_run(&run, &usage, error) || cases_plan(torture, run.trace, error)))
        result = EXIT_OWN_ERROR;
    release(torture, &run);

    /* Cases that outnumber the processors each get only a share of one. */
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t crowding = 1 + (torture->parallel - 1) / (uint64_t)(processors > 0 ? processors : 1);
    uint64_t scaled_ns = clean.elapsed_ns * TIMEOUT_FACTOR * crowding;
    if (!torture->timeout_ns)
        torture->timeout_ns = scaled_ns > SHORTEST_TIMEOUT_NS ? scaled_ns : SHORTEST_TIMEOUT_NS;
    return result;
}

static void finish(struct torture *torture, struct run *run)
{
    struct usage usage;
    read_job(run, &usage);
    if (usage.driver_refusals && !torture->clean.refusals)
        output_warn("the card really ran out of memory in some cases, which their replay lines "
                    "will not repeat%s",
                    torture->parallel > 1 ? "; lower --parallel" : "");
    run->one->output = xstrdup(run->output);
    cases_judge(torture, run->one, run->trace, usage.rules_fired & 1);
    show_progress(torture, run->one);
}

int runner_cases(struct torture *torture, struct error *error)
{
    struct run *runs = xcalloc(torture->parallel, sizeof *runs);
    struct child **children = xcalloc(torture->parallel, sizeof(void *));
    int result = 0;
    for (size_t next = 0, running = 1; running;) {
        uint64_t wait_ns = SECOND_NS;
        running = 0;
        for (size_t i = 0; i < torture->parallel; i++) {
            struct run *run = &runs[i];
            bool giving_up = result || interrupt_signal();
            uint64_t left_ns = run->one ? watch(run, giving_up ? 0 : torture->timeout_ns) : 0;
            if (run->one && run->child.gone) {
                if (!giving_up)
                    finish(torture, run);
                release(torture, run);
            }
            if (!run->one && !giving_up && next < torture->case_count)
                result = start(torture, run, &torture->cases[next++], error);
            children[i] = run->one ? &run->child : NULL;
            running += run->one != NULL;
            wait_ns = run->one && left_ns < wait_ns ? left_ns : wait_ns;
        }
        if (running)
            child_wait(children, torture->parallel, wait_ns);
    }
    free(children);
    free(runs);
    return result;
}
