#include "cli/job/guard.h"

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/job/sim.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_SIM = 0x7100,
    KEY_FIRST_SETTING
};

#define FLAG_ROW(id, flag, argument, help) \
    {flag, KEY_FIRST_SETTING + SETTING_##id, argument, 0, help, 0},

static const struct argp_option flags[] = {
    {"sim", KEY_SIM, "GPU", 0,
     "Use a simulated GPU, such as h100-80g, 24G or a100-40g:4; 'list' shows them all", 0},
    PUBLIC_SETTINGS(FLAG_ROW){0}};

void guard_set(struct guard_options *options, enum setting id, const char *value)
{
    struct error error;
    if (settings_set(&options->settings, id, value, &error))
        output_fail(EXIT_OWN_ERROR, "--%s: %s", setting_table[id].flag, error.message);
    options->flagged[id] = true;
}

static void choose_simulator(struct guard_options *options, const char *name)
{
    if (strcmp(name, "list") == 0) {
        sim_list(stdout);
        exit(output_finish(0));
    }
    struct sim_spec spec;
    struct error error;
    if (sim_parse(name, &spec, &error))
        output_fail(EXIT_OWN_ERROR, "--sim: %s", error.message);
    options->sim = name;
}

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    struct guard_options *options = state->input;
    struct error error;
    if (key == KEY_SIM) {
        choose_simulator(options, argument);
    } else if (key >= KEY_FIRST_SETTING && key < KEY_FIRST_SETTING + SETTING_COUNT) {
        guard_set(options, key - KEY_FIRST_SETTING, argument ? argument : "1");
    } else if (key == ARGP_KEY_END) {
        if (settings_read_environment(&options->settings, &error))
            output_fail(EXIT_OWN_ERROR, "%s", error.message);
        settings_warn_unknown(output_warn);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp guard_argp = {.options = flags, .parser = parse_flag};
