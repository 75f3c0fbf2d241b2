/* bsguard torture: fails each of a program's allocations in turn, and says how it coped. */
#include "cli/base/flags.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/scratch.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/runner.h"
#include "cli/commands/torture/show.h"
#include "cli/job/job.h"
#include "cli/process/interrupt.h"
#include "cli/trial/warm.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_PARALLEL = 256
};

static struct torture given = {.mode = MODE_ALL};

static const struct flag flags[] = {
    {"each", "WHAT",
     "site (the default: one request of each call stack) or allocation (every request)",
     .choice = &given.each, torture_each_names},
    {"mode", "MODE",
     "Fail each once, persistent (it and every later request), both of those, squeeze (until "
     "enough has been freed), or all (the default)",
     .choice = &given.mode, torture_mode_names},
    {"parallel", "N",
     "Run this many cases side by side (default: one for each processor on the simulator, or else "
     "1)",
     .number = &given.parallel, 1, MOST_PARALLEL},
    {"start", "HOW",
     "auto (the default) forks cases from a Python that has done the imports; cold starts each one "
     "anew",
     .choice = &given.start, start_names},
    {"timeout", "TIME",
     "A run that takes longer is a hang (default: 10 times the clean run, at least 10s)",
     .duration_ns = &given.timeout_ns},
    {"junit", "FILE", "Write the cases as JUnit XML", .text = &given.junit},
    {"strict", NULL, "Also exit 1 on a leak, a bad free, held tensors or a case not reached",
     .on = &given.strict},
    {.more = writes_flags},
    {.more = guard_flags},
    {.more = output_flags},
    {0},
};

static void choose_trace_folder(struct torture *torture)
{
    struct span chosen = torture->guard.settings.text[SETTING_TRACE];
    struct error error;
    torture->keep_traces = chosen.length > 0;
    torture->traces = chosen.length ? xasprintf("%.*s", (int)chosen.length, chosen.start)
                                    : scratch_make(NULL, "torture", &error);
    if (!torture->traces)
        output_die("%s", error.message);
    char *clean = xasprintf("%s/clean", torture->traces);
    if (access(clean, F_OK) == 0)
        output_die("--trace: '%s' holds an earlier torture's traces; name another "
                   "folder",
                   torture->traces);
    free(clean);
}

/* Crashes are expected here, and a framework's core file is gigabytes. A replay can write one. */
static void forbid_core_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_CORE, &limit) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, limit.rlim_max});
}

static int exit_code_of(const struct torture *torture)
{
    size_t failures = 0, missed = 0;
    for (size_t i = 0; i < torture->case_count; i++) {
        failures += cases_is_failure(torture, &torture->cases[i]);
        missed += torture->cases[i].verdict == CASE_NOT_REACHED;
    }
    if (missed)
        output_warn("%zu of %zu cases never reached their fault, and so tested nothing: the "
                    "program does not do the same in every run",
                    missed, torture->case_count);
    return failures || (missed && missed == torture->case_count) ? EXIT_FAILURE : 0;
}

static int torture_main(char **words)
{
    if (!*words)
        output_die("no command to run; try 'bsguard torture -- ./train'");
    struct torture torture = given;
    torture.program = words;
    torture.guard = guard_from_flags();
    struct out_file junit = flags_create_file("--junit", torture.junit);
    job_announce_simulator(&torture.guard);
    forbid_core_files();
    interrupt_catch();
    choose_trace_folder(&torture);

    struct error error;
    int exit_code = runner_run(&torture, &error);
    if (!torture.keep_traces)
        scratch_remove(torture.traces);
    free(torture.traces);
    if (exit_code)
        output_fail(exit_code, "%s", error.message);

    exit_code = exit_code_of(&torture);
    if (interrupt_signal())
        output_warn("interrupted: only the cases that had finished are reported");
    if (junit.stream)
        show_junit(junit.stream, &torture);
    flags_finish_file("--junit", &junit);
    if (output_wants_text() && junit.stream != stdout)
        show_summary(stdout, &torture);
    if (output_wants_json())
        output_json(show_json(&torture));
    cases_free(&torture);
    exit_code = output_finish(exit_code);
    if (interrupt_signal())
        interrupt_exit();
    return exit_code;
}

const struct command torture_command = {
    .name = "torture",
    .summary = "Fail each of a program's allocations in turn",
    .forms = "-- COMMAND [ARG...]",
    .doc =
        "Run a program once to list where it allocates GPU memory, then again and again, failing "
        "each of those places in turn. Exits 1 if it ever crashes or hangs, if its handler fails, "
        "or if no case is reached. "
        "With --trace, each "
        "run's trace is kept in a folder under that one.\vExamples:\n"
        "  bsguard torture --sim a100-40g -- python train.py --steps 2\n"
        "  bsguard torture --each allocation --strict --junit oom.xml -- ./unit-tests",
    .flags = flags,
    .main = torture_main,
    .takes_program = true,
};
