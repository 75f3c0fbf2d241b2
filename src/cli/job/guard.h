/* The flags that say how a program is guarded: every setting of the shim, and --sim. */
#pragma once

#include "cli/base/command.h"
#include "cli/writes/options.h"
#include "common/settings.h"

struct guard_options {
    struct settings settings;    /* flags first, and the environment for the rest */
    bool flagged[SETTING_COUNT]; /* given as a flag, and so not merely inherited */
    const char *sim;             /* the --sim argument, already checked; or NULL */
    struct writes_options writes;
};

/* They handle `--sim list`. */
extern const struct flag guard_flags[];

/* The same in two parts, for a command with a --sim of its own. */
int guard_read_simulator(const struct flag *flag, char *name, struct error *error);
#define GUARD_SETTING_FLAGS (guard_flags + 1)

struct guard_options guard_from_flags(void);

/* Changes a setting as its flag would, such as one trial's limit. `value` must stay alive. A bad
 * value ends the command with a usage error. */
void guard_set(struct guard_options *options, enum setting id, const char *value);

/* Traces of several runs in one folder would read as one program, so this moves --trace to a folder
 * inside. Returns its path, which must last as long as the options; or NULL with no --trace. */
char *guard_trace_below(struct guard_options *guard, const char *name);
