/* bsguard run: one program, guarded, with a report of what it used. */
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/commands/run/foreground.h"
#include "cli/commands/run/need/need.h"
#include "cli/commands/run/unguarded.h"
#include "cli/job/cpu_only.h"
#include "cli/job/job.h"
#include "cli/job/private.h"
#include "cli/job/sim_notes.h"
#include "cli/job/torch_totals.h"
#include "cli/job/usage.h"
#include "cli/process/interrupt.h"
#include "cli/render/follower.h"
#include "cli/writes/layer.h"
#include "common/fault_rules.h"
#include "common/host_memory.h"
#include "common/sys.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#define LINES_EXPLAINED 6

static uint64_t interval_ns;
static bool explains;
static struct follower follower;
static char *layer;

static const struct flag flags[] = {
    {"interval", "TIME", "Log GPU and host memory this often, such as 10s",
     .duration_ns = &interval_ns},
    {"explain", NULL, "At the end, say what filled the GPU, from which lines, and what would help",
     .on = &explains},
    {.more = guard_flags},
    {.help = "On a shared machine:"},
    {.more = need_flags},
    {.help = "With --sim, the program's writes are kept apart from your files:"},
    {.more = writes_flags},
    {.help = "Results:"},
    {.more = output_flags},
    {0},
};

static void log_use(const struct job *job)
{
    struct usage usage;
    usage_read(&job->file, &usage);
    char host[96] = "";
    struct host_memory memory;
    if (host_memory_read(&memory))
        snprintf(host, sizeof host, "; host %s (%" PRIu64 "%%)", size_text(memory.used_bytes).text,
                 memory.used_bytes * 100 / memory.total_bytes);
    bool logged = false;
    for (unsigned i = 0; i < usage.device_count; i++) {
        const struct device_usage *device = &usage.devices[i];
        if (!device->peak_bytes)
            continue;
        output_note("%.12s: used %s of %s, peak %s%s", uuid_text(&device->uuid).text,
                    size_text(device->used_bytes).text,
                    size_text(device->limit_bytes ? device->limit_bytes : device->total_bytes).text,
                    size_text(device->peak_bytes).text, host);
        logged = true;
    }
    if (!logged)
        output_note("no GPU memory used yet%s", host);
}

struct vigil {
    const struct job *job;
    uint64_t next_log_ns;
    struct unguarded unguarded;
};

static uint64_t tick(void *context, uint64_t now_ns)
{
    struct vigil *vigil = context;
    if (now_ns >= vigil->next_log_ns) {
        log_use(vigil->job);
        vigil->next_log_ns = now_ns + interval_ns;
    }
    uint64_t next_look_ns = unguarded_look(&vigil->unguarded);
    uint64_t next_read_ns = explains ? follower_read(&follower) : UINT64_MAX;
    return MIN(MIN(vigil->next_log_ns, next_read_ns), next_look_ns);
}

/* Fails if a replayed case never met its site. Other rules may be meant not to fire. */
static int check_rules_fired(struct span text, uint64_t fired, struct error *error)
{
    static struct fault_rules rules;
    struct error ignored; /* they were checked before the program ran */
    int result = 0;
    if (!text.length || fault_rules_parse(text, &rules, &ignored))
        return 0;
    for (unsigned i = 0; i < rules.count; i++) {
        const struct fault_rule *rule = &rules.items[i];
        if (fired >> i & 1)
            continue;
        output_warn("the fault rule '%.*s' never fired in any process", SPAN_ARGS(rule->text));
        if (!result && rule->by_site_id && rule->chance == FAULT_CERTAIN)
            result = error_set(error,
                               "the program exited with 0, but never met the fault '%.*s'. An edit "
                               "can change a site's ID, so check a mended program with 'bsguard "
                               "torture'",
                               (int)MIN(rule->text.length, 400), rule->text.start);
    }
    return result;
}

static void tell_of_simulator(const struct sim_notes *notes, const struct usage *usage,
                              int exit_code)
{
    sim_notes_tell(notes, output_keep_warning);
    bool was_stopped = exit_code == 128 + SIGINT || exit_code == 128 + SIGTERM;
    bool was_refused = usage->refusals || usage->driver_refusals || usage->injected;
    if (exit_code && !was_stopped && !was_refused && *sim_notes_excuse(notes))
        output_warn("the program failed%s", sim_notes_excuse(notes));
}

static json_t *explain(void)
{
    struct explanation explanation = follower_explain(&follower);
    if (explanation.focus) {
        fputc('\n', stderr);
        explanation_write(stderr, &explanation, LINES_EXPLAINED);
    } else {
        output_note("nothing to explain: the program asked for no GPU memory");
    }
    json_t *fields = explanation_json(&explanation);
    explanation_free(&explanation);
    return fields;
}

static json_t *keep_writes(const struct writes_options *options)
{
    struct error error;
    if (layer && layer_is_full(layer, &error))
        output_warn("%s", error.message);
    char *folder = layer_keep(layer);
    if (!folder)
        return json_null();
    output_note("%s is kept in %s",
                *options->through ? "what the program wrote privately"
                                  : "your files are unchanged; what the program wrote",
                folder);
    json_t *text = text_json(folder);
    free(folder);
    return text;
}

/* A claim goes only with the last of the job's ledgers, and before the simulator's folder. */
static void close_job(struct job *job)
{
    ledger_close(&job->file);
    need_release();
    job_close(job);
}

static int open_job(struct job *job, const char *program, struct guard_options *guard,
                    struct error *error)
{
    if ((explains && follower_open(&follower, guard, error)) || job_open(job, guard, error))
        return -1;
    if (!need_claim(job, guard, program, error) &&
        (!guard->sim || layer_is_inherited() ||
         ((layer = layer_make(NULL, false, error)) &&
          !private_apply(job, program, &guard->writes, layer, (struct private_places){0}, error))))
        return 0;
    layer_drop(layer);
    close_job(job);
    return -1;
}

/* Returns the status to end with: the program's, unless that is a success which shows nothing. */
static int report(const struct guard_options *guard, const struct job *job, int exit_code)
{
    struct usage usage;
    usage_read(&job->file, &usage);
    struct sim_notes notes;
    sim_notes_read(job->sim_state, &notes);
    struct error failure = {""}, idle_rule;
    bool is_unexplained = !usage.processes && !*notes.framework && !cpu_only_check(job, &failure);
    if (is_unexplained && exit_code)
        output_warn("no process attached before the program ended, so nothing was guarded");
    else if (is_unexplained)
        output_warn("no process attached, so nothing was guarded: the program did not use CUDA, "
                    "as with a CPU-only build of torch, or it defeats preloading "
                    "('bsguard doctor -- COMMAND' tells which)");
    if (check_rules_fired(guard->settings.text[SETTING_INJECT], usage.rules_fired, &idle_rule) &&
        !exit_code && !*failure.message)
        failure = idle_rule;
    tell_of_simulator(&notes, &usage, exit_code);
    struct torch_totals torch = torch_totals_read(job->rings);
    if (guard->settings.log_level != LOG_QUIET)
        torch_totals_tell(&torch);
    json_t *explanation = explains ? explain() : json_null();
    json_t *kept = keep_writes(&guard->writes);
    json_t *fields = json_pack(
        "{si sI sI sI sI sI sb so so so so so}", "exit_code", exit_code, "processes",
        (json_int_t)usage.processes, "allocations", (json_int_t)usage.allocations, "refusals",
        (json_int_t)usage.refusals, "driver_refusals", (json_int_t)usage.driver_refusals,
        "injected", (json_int_t)usage.injected, "simulated", guard->sim != NULL, "devices",
        usage_devices_json(&usage), "pytorch", torch_totals_json(&torch), "explain", explanation,
        "writes_dir", kept, "need", need_json());
    if (*failure.message) {
        json_object_set_new(fields, "error", text_json(failure.message));
        output_note("%s", failure.message);
    }
    output_json(fields);
    return *failure.message && !exit_code ? EXIT_OWN_ERROR : exit_code;
}

static int run_main(char **words)
{
    if (!*words)
        output_die("no command to run; try 'bsguard run --limit 8G -- ./train'");
    struct guard_options guard = guard_from_flags();
    need_set_limit(&guard);

    struct error error = {""};
    char *path;
    int exit_code = paths_find_program(words[0], getenv("PATH"), &path, &error);
    if (exit_code)
        output_fail(exit_code, "%s", error.message);
    struct job job;
    if (open_job(&job, path, &guard, &error)) {
        follower_close(&follower);
        if (interrupt_signal()) {
            output_keep_failure(error.message);
            interrupt_exit();
        }
        output_die("%s", error.message);
    }
    job_announce_simulator(&guard);

    error.message[0] = '\0';
    struct vigil vigil = {
        .job = &job,
        .next_log_ns = interval_ns ? sys_now_ns() + interval_ns : UINT64_MAX,
        .unguarded.job = &job.file,
    };
    exit_code = foreground_run(&(struct foreground){path, words, job.env.entries,
                                                    !output_wants_text(), tick, &vigil, job.fence},
                               &error);
    if (!error.message[0])
        exit_code = report(&guard, &job, exit_code);
    else
        layer_drop(layer);
    close_job(&job);
    follower_close(&follower);
    free(path);
    if (error.message[0])
        output_fail(exit_code, "%s", error.message);
    return exit_code;
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a program under a limit on GPU memory",
    .forms = "-- COMMAND [ARG...]",
    .doc = "Run a program, and every process that it starts, under one limit on GPU memory. Exits "
           "with the program's status, or with 125 if it succeeded and never met a rule's site ID. "
           "With '--json -' the program's output goes to standard "
           "error.\vExamples:\n"
           "  bsguard run --limit 8G -- python train.py\n"
           "  bsguard run --need 10G --wait 2h -- python train.py\n"
           "  bsguard run --explain -- python train.py\n"
           "  bsguard run --sim a100-40g --inject min-size=1G,nth=3 -- ./train\n"
           "  bsguard run --limit 50% --warn 90% --warn-signal USR1 -- ./train",
    .flags = flags,
    .main = run_main,
    .takes_program = true,
};
