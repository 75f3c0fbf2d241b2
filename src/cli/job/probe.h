/* Asks the driver about the devices in a short-lived child, so that we never load it ourselves. */
#pragma once

#include "common/error.h"
#include "common/uuid.h"

/* The hidden subcommand that runs probe_main. */
#define PROBE_COMMAND "internal-probe"

enum {
    PROBE_MAX_DEVICES = 64
};

struct probe_device {
    struct uuid uuid;
    char name[96];
    uint64_t total_bytes;
    uint64_t free_bytes;
    /* False if NVML gave no figure: the probe's own context is then missing from `free_bytes`. */
    bool free_from_nvml;
};

/* Devices are in CUDA's order, as a program started with the same environment sees them. */
struct probe {
    int driver_version; /* 12040 for CUDA 12.4 */
    unsigned device_count;
    struct probe_device devices[PROBE_MAX_DEVICES];
};

/* With the shim in `env`, the figures are those of the smaller card. Fails, naming the cause, if
 * there is no driver or no device. */
int probe_run(char *const *env, struct probe *probe, struct error *error);

/* The child's side. */
int probe_main(int argc, char **argv);
