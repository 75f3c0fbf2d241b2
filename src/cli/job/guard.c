#include "cli/job/guard.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/job/inherited.h"
#include "cli/job/sim.h"

#include <stdlib.h>
#include <string.h>

static struct guard_options given;
static bool is_simulated;

void guard_set(struct guard_options *options, enum setting id, const char *value)
{
    struct error error;
    if (settings_set(&options->settings, id, value, &error))
        output_die("--%s: %s", setting_table[id].flag, error.message);
    options->flagged[id] = true;
}

int guard_read_simulator(const struct flag *flag, char *name, struct error *error)
{
    (void)flag;
    if (strcmp(name, "list") == 0) {
        sim_list(stdout);
        exit(output_finish(0));
    }
    is_simulated = true;
    return sim_parse(name, &(struct sim_spec){0}, error);
}

static int read_setting(const struct flag *flag, char *text, struct error *error)
{
    enum setting id = flag - guard_flags - 1;
    given.flagged[id] = true;
    return settings_set(&given.settings, id, text ?: "1", error);
}

#define FLAG_ROW(id, flag, argument, help) {flag, argument, help, .read = read_setting},

/* --sim, and then the settings in their order. */
const struct flag guard_flags[] = {
    {"sim", "GPU",
     "Use a simulated GPU, such as h100-80g, 24G or a100-40g:4; 'list' shows them all",
     .text = &given.sim, .read = guard_read_simulator},
    PUBLIC_SETTINGS(FLAG_ROW){0}};

struct guard_options guard_from_flags(void)
{
    struct error error;
    if (is_simulated)
        inherited_leave_real_shares(&given.settings);
    output_check(settings_read_environment(&given.settings, &error), &error);
    settings_warn_unknown(output_warn);
    given.writes = writes_from_flags();
    return given;
}

char *guard_trace_below(struct guard_options *guard, const char *name)
{
    struct span chosen = guard->settings.text[SETTING_TRACE];
    if (!chosen.length)
        return NULL;
    mkdir(strndupa(chosen.start, chosen.length), 0777);
    char *path = xasprintf("%.*s/%s", (int)chosen.length, chosen.start, name);
    guard_set(guard, SETTING_TRACE, path);
    return path;
}
