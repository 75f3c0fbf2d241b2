/* The state of one `bsguard sweep`, which its parts share. */
#pragma once

#include "cli/commands/sweep/grid.h"
#include "cli/finder/search.h"

enum row_status {
    ROW_WAITING,
    ROW_UNFINISHED,
    ROW_FITS,
    ROW_NOTHING_FITS,
    ROW_ERROR,
};

struct sweep_row {
    struct search search; /* first, because it leads to the rest */
    size_t index;
    struct point values; /* of --vary */
    const char *card;    /* as it was typed, or the real one's name */
    enum row_status status;

    /* Once it is over. Each number is zero where there is none. */
    uint64_t batch, peak_bytes;
    double samples_per_second; /* of all its processes */
    double steps_per_second, speed_error;
    enum {
        PACE_SLOWER,
        PACE_AS_FAST, /* within the noise */
        PACE_FASTEST,
    } pace;
};

struct sweep {
    struct find_options options; /* `values` holds the names alone */
    struct grid grid;
    char *folder;
    struct sweep_row *rows;
    size_t row_count;
    const struct search *first; /* to have been opened */
    struct error failure;       /* why the exit code is not zero, or "" */
};
