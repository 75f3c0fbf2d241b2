/* Reads the real cards again and again, through one child that keeps NVML open. */
#pragma once

#include "cli/base/env.h"
#include "common/error.h"
#include "common/neighbours.h"
#include "common/uuid.h"

#include <sys/types.h>

/* The hidden subcommand that runs monitor_main. */
#define MONITOR_COMMAND "internal-monitor"

enum {
    MONITOR_MAX_CARDS = 64,
    MONITOR_MAX_PROCESSES = 2048,
};

struct monitor_card {
    struct uuid uuid;
    char name[96];
    int index; /* as nvidia-smi numbers it; -1 for a MIG instance, or if NVML knows none */
    bool is_mig;
    bool is_known;                    /* its memory could be read */
    uint64_t total_bytes, free_bytes; /* without what the driver keeps for itself */
    int busy_percent;                 /* -1 if unknown, or not asked for */
    unsigned process_count;
    struct neighbour processes[MONITOR_MAX_PROCESSES];
};

struct monitor_view {
    bool wants_details;  /* processes and busy_percent, which take NVML much longer */
    unsigned card_count; /* to read only some cards, give their UUIDs before the first look */
    struct monitor_card cards[MONITOR_MAX_CARDS];
    struct error error;
};

struct monitor {
    struct monitor_view *view;
    pid_t child;
    int asks[2], answers;
};

/* Takes every limit, rule and trace out of an environment, so that its programs see the cards as
 * they are even if the shim is preloaded. */
void monitor_lift_limits(struct env *env);

/* `env` has been through monitor_lift_limits. On failure nothing is left to stop. */
int monitor_start(struct monitor *monitor, const struct env *env, struct error *error);

/* Brings the view up to date. */
int monitor_look(struct monitor *monitor, bool wants_details, struct error *error);

void monitor_stop(struct monitor *monitor);

/* The child's side. */
int monitor_main(void);
