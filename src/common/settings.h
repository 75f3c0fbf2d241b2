/* The shim's settings: one table yields the variables, the command's flags, and their help. */
#pragma once

#include "common/limit.h"
#include "common/place.h"

/* ID (the variable is BSGUARD_ID), flag, argument, help. */
#define PUBLIC_SETTINGS(X)                                                                      \
    X(LIMIT, "limit", "SIZE",                                                                   \
      "Ceiling for each device: 8G, 12.5% of the card, or a list such as 0=8G,1=4G or "         \
      "GPU-<uuid>=8G")                                                                          \
    X(JOB, "job", "NAME", "Share the limit with every process that has this job name")          \
    X(GROUP, "group", "NAME", "Also charge this quota, made by 'bsguard quota set'")            \
    X(DIR, "dir", "FOLDER",                                                                     \
      "Node-local folder for ledgers (default: a private folder under /var/tmp)")               \
    X(OVERHEAD, "overhead", "SIZE",                                                             \
      "Context and module memory charged for each process and device: auto (measured; the "     \
      "default), a size, or 0")                                                                 \
    X(MANAGED, "managed", "POLICY", "Managed memory: charge (the default) or ignore")           \
    X(INJECT, "inject", "RULES", "Fail chosen requests, as in min-size=1G,nth=3")               \
    X(WARN, "warn", "LEVEL", "Warn when use passes this level: 90% of the limit, or a size")    \
    X(WARN_SIGNAL, "warn-signal", "SIGNAL",                                                     \
      "With each warning send this signal, such as USR1, if the process has a handler")         \
    X(RESERVE, "reserve", NULL,                                                                 \
      "Hold the unspent part of the limit, so that neighbours cannot take it")                  \
    X(TRACE, "trace", "FOLDER", "Record every event with its call stack, for 'bsguard report'") \
    X(LOG_LEVEL, "log-level", "LEVEL",                                                          \
      "quiet, summary (the default: first refusals, and one line at exit) or debug")

/* Set by the command for the preloaded libraries. They are not interface. */
#define INTERNAL_SETTINGS(X)                                                    \
    X(WITHIN, NULL, NULL, "The enclosing jobs and groups, with their limits")   \
    X(CARDS, NULL, NULL, "The cards that --need has given the job")             \
    X(LAUNCHES, NULL, NULL, "Folder that receives each process's launch ring")  \
    X(TORCH, NULL, NULL, "Folder that receives each process's PyTorch ring")    \
    X(WARM, NULL, NULL, "Folder in which a trial's Pythons find their parents") \
    X(HANDLERS, NULL, NULL, "Python tells a trace where errors are caught")     \
    X(MINIATURE, NULL, NULL, "How a PyTorch trial is shortened")                \
    X(WRITES, NULL, NULL, "Where private writes go, and which are real")        \
    X(UPLOADS, NULL, NULL, "Folder that receives what would have been uploaded")

#define SETTINGS(X) PUBLIC_SETTINGS(X) INTERNAL_SETTINGS(X)

enum setting {
#define SETTING_ID(id, flag, argument, help) SETTING_##id,
    SETTINGS(SETTING_ID)
#undef SETTING_ID
    SETTING_COUNT
};

struct setting_info {
    const char *variable, *flag, *argument, *help;
};

extern const struct setting_info setting_table[SETTING_COUNT];

enum {
    SETTING_MAX_BYTES = 65536
};

enum log_level {
    LOG_QUIET = -1,
    LOG_SUMMARY,
    LOG_DEBUG,
};

/* All zero is the default of everything. */
struct settings {
    struct span text[SETTING_COUNT]; /* trimmed, and empty if unset; points into what was given */
    struct limit limit;
    bool overhead_fixed;
    uint64_t overhead_bytes;
    bool ignore_managed;
    struct amount warn;
    int warn_signal;
    bool reserve;
    enum log_level log_level;
};

/* Checks and stores one value. The error names the cause, but not the setting. */
int settings_set(struct settings *settings, enum setting id, const char *value,
                 struct error *error);

/* Reads the environment for each setting not already set. The error names variable and value. */
int settings_read_environment(struct settings *settings, struct error *error);

/* Refuses combinations that cannot do what was asked, such as a signal with no warning level. */
int settings_check(const struct settings *settings, struct error *error);

/* Calls `warn` for each BSGUARD_ variable that is not a setting, naming the nearest one. */
void settings_warn_unknown(void (*warn)(const char *format, ...));
