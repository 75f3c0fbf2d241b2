/* Tries the driver in a short-lived child, so that we never load it ourselves. */
#pragma once

#include "cli/process/ask.h"
#include "common/size.h"
#include "common/uuid.h"

#include <limits.h>

/* The hidden subcommand that runs probe_main. */
#define PROBE_COMMAND "internal-probe"

/* Under this limit, PROBE_GUARD's first allocation fits and its second does not. */
#define PROBE_LIMIT "64M"
#define PROBE_LIMIT_BYTES (64 * MIB)
#define PROBE_FITS_BYTES (32 * MIB)
#define PROBE_EXCEEDS_BYTES (48 * MIB)

enum probe_task {
    PROBE_LIBRARIES = 'l',
    PROBE_DEVICES = 'd',
    PROBE_NAMES = 'n', /* the same without what is free, so it never makes a context */
    PROBE_GUARD = 'g',
};

enum {
    PROBE_MAX_DEVICES = 64
};

struct probe_device {
    struct uuid uuid;
    char name[96];
    uint64_t total_bytes;
    uint64_t free_bytes;
    char neighbours[200]; /* see neighbours_describe */
};

struct probe {
    /* PROBE_LIBRARIES and PROBE_GUARD. A path is empty if that library did not load. */
    char driver[PATH_MAX], nvml[PATH_MAX], unwinder[PATH_MAX];
    char first_dlsym[PATH_MAX]; /* the library whose dlsym a program calls */
    char driver_release[80];

    /* PROBE_DEVICES: in CUDA's order, as a program with the same environment sees them. With the
     * shim in it, the figures are those of the smaller card. */
    int driver_version; /* 12040 for CUDA 12.4 */
    unsigned device_count;
    struct probe_device devices[PROBE_MAX_DEVICES];
    struct error error; /* why there is no driver or no device */

    /* PROBE_GUARD: CUresults, or -1 for "not called". */
    int context_result, fitting_result, exceeding_result;
    uint64_t total_bytes;
};

int probe_start(struct ask *ask, enum probe_task task, char *const *env, struct error *error);
int probe_finish(struct ask *ask, struct probe *probe, struct error *error);

/* Both at once. */
int probe_run(enum probe_task task, char *const *env, struct probe *probe, struct error *error);

/* The child's side. */
int probe_main(int argc, char **argv);
