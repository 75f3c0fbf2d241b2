/* bsguard doctor: checks that guarding works on this machine, and says how to mend it. */
#include "cli/base/flags.h"
#include "cli/base/output.h"
#include "cli/commands/doctor/machine.h"
#include "cli/commands/doctor/program.h"
#include "cli/job/job.h"
#include "cli/job/probe.h"
#include "cli/job/sim.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>

struct doctor_options {
    struct guard_options guard;
    char **program;
};

enum {
    KEY_SIM = 256,
    KEY_DIR
};

static const struct argp_option flags[] = {
    {"sim", KEY_SIM, "GPU", 0, "Check with a simulated GPU, such as h100-80g", 0},
    {"dir", KEY_DIR, "FOLDER", 0, "Check this folder for ledgers in place of the default", 0},
    {0},
};

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    struct doctor_options *options = state->input;
    struct sim_spec spec;
    struct error error;
    switch (key) {
    case KEY_SIM:
        if (sim_parse(argument, &spec, &error))
            output_fail(EXIT_OWN_ERROR, "--sim: %s", error.message);
        options->guard.sim = argument;
        return 0;
    case KEY_DIR:
        guard_set(&options->guard, SETTING_DIR, argument);
        return 0;
    case ARGP_KEY_ARG:
        options->program = flags_take_program(state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {{&output_argp, 0, NULL, 0}, {0}};

static const struct argp doctor_argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc = "Report the driver, the cards and the library paths, then prove the guard with a small "
           "allocation against a limit. Given a command, also look for what would defeat "
           "preloading; the command is not run. Exits 1 on any problem, such as no GPU."
           "\vExamples:\n"
           "  bsguard doctor\n"
           "  bsguard doctor --sim h100-80g\n"
           "  bsguard doctor -- python train.py",
    .children = children,
};

static void check_settings(struct findings *findings)
{
    struct settings inherited = {0};
    struct error error;
    if (settings_read_environment(&inherited, &error))
        findings_add(findings, HEALTH_PROBLEM, "settings", "%s", error.message);
    settings_warn_unknown(output_warn);
}

/* The proof needs exact sizes, and must leave no faults, traces or reservations. */
static void choose_proof_settings(struct guard_options *guard)
{
    static const enum setting unwanted[] = {SETTING_INJECT,  SETTING_WARN,  SETTING_WARN_SIGNAL,
                                            SETTING_RESERVE, SETTING_TRACE, SETTING_LAUNCHES};
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        unsetenv(setting_table[unwanted[i]].variable);
    guard_set(guard, SETTING_LIMIT, PROBE_LIMIT);
    guard_set(guard, SETTING_OVERHEAD, "0");
    guard_set(guard, SETTING_LOG_LEVEL, "quiet");
    struct error already_reported;
    settings_read_environment(&guard->settings, &already_reported);
}

static int doctor_main(int argc, char **argv)
{
    struct doctor_options options = {0};
    flags_parse(&doctor_argp, argc, argv, &options);
    job_announce_simulator(&options.guard);

    struct findings findings = {.list = json_array()};
    json_t *fields =
        json_pack("{sb so}", "simulated", options.guard.sim != NULL, "checks", findings.list);
    if (options.program)
        program_check(options.program, &findings);
    program_check_asan_preload(&findings);
    check_settings(&findings);
    choose_proof_settings(&options.guard);
    interrupt_catch();
    machine_check(&options.guard, &findings, fields);
    if (interrupt_signal())
        interrupt_exit();

    if (output_wants_text() && findings.problems)
        printf("\n%u problem%s.\n", findings.problems, findings.problems == 1 ? "" : "s");
    else if (output_wants_text())
        printf("\nGuarding works here%s.\n", options.guard.sim ? ", on the simulated GPU" : "");
    json_object_set_new(fields, "ok", json_boolean(!findings.problems));
    output_json(fields);
    return findings.problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check that guarding works on this machine",
    .argp = &doctor_argp,
    .main = doctor_main,
};
