#include "cli/job/inherited.h"

#include "cli/base/output.h"
#include "common/scope.h"

#include <stdlib.h>
#include <string.h>

/* As examples/slurm/task-prolog.sh names its jobs. */
#define SCHEDULERS_PREFIX "slurm-"

static bool is_real_share(const struct scope *scope)
{
    return scope->shared &&
           (scope->place.kind == PLACE_GROUP ||
            strncmp(scope->place.name, SCHEDULERS_PREFIX, strlen(SCHEDULERS_PREFIX)) == 0);
}

void inherited_leave_real_shares(const struct settings *flagged)
{
    static struct scopes all, kept;
    static struct settings inherited;
    static char text[SETTING_MAX_BYTES];
    struct error error; /* which the caller will meet too */
    if (settings_read_environment(&inherited, &error) || scopes_read(&inherited, &all, &error))
        return;
    if (inherited.text[SETTING_CARDS].length) {
        unsetenv(setting_table[SETTING_CARDS].variable);
        unsetenv("CUDA_VISIBLE_DEVICES");
    }
    const struct place *left = NULL;
    for (const struct scope *scope = all.items; scope < all.items + all.count; scope++) {
        if (!is_real_share(scope))
            kept.items[kept.count++] = *scope;
        else if (!span_equals(flagged->text[SETTING_GROUP], scope->place.name))
            left = &scope->place;
    }
    if (kept.count == all.count)
        return;
    if (left && (flagged->log_level ?: inherited.log_level) != LOG_QUIET)
        output_note("%s '%s' shares the real cards, so it does not hold the simulated one%s",
                    place_kind_name(left->kind), left->name,
                    left->kind == PLACE_GROUP ? "; --group would apply it" : "");
    unsetenv(setting_table[SETTING_GROUP].variable);
    if (is_real_share(&all.items[0])) {
        unsetenv(setting_table[SETTING_JOB].variable);
        unsetenv(setting_table[SETTING_LIMIT].variable);
    }
    if (inherited.text[SETTING_WITHIN].length && !scopes_write(&kept, text, sizeof text, &error))
        setenv(setting_table[SETTING_WITHIN].variable, text, 1);
}
