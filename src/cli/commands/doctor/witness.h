/* A short-lived copy of the command that loads the driver, and reports what happened to it. */
#pragma once

#include "common/error.h"
#include "common/size.h"

#include <limits.h>

/* Under this limit, the first allocation fits and the second does not. */
#define WITNESS_LIMIT "64M"
#define WITNESS_LIMIT_BYTES (64 * MIB)
#define WITNESS_FITS_BYTES (32 * MIB)
#define WITNESS_EXCEEDS_BYTES (48 * MIB)

enum witness_task {
    WITNESS_LOOK,
    WITNESS_ALLOCATE, /* as well */
};

/* A path is empty if that library did not load. Results are CUresults, or -1 for "not called". */
struct witness {
    char driver[PATH_MAX], nvml[PATH_MAX], unwinder[PATH_MAX];
    char first_dlsym[PATH_MAX]; /* the library whose dlsym a program calls */
    char driver_release[80];
    int context_result, fitting_result, exceeding_result;
    uint64_t total_bytes;
};

int witness_run(char *const *env, enum witness_task task, struct witness *witness,
                struct error *error);

/* The child's side: whether these arguments of `bsguard doctor` are witness_run's, and its work. */
bool witness_is_wanted(int argc, char **argv);
int witness_main(char **argv);
