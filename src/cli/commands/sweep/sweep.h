/* The state of one `bsguard sweep`, which its parts share. */
#pragma once

#include "cli/commands/sweep/grid.h"
#include "cli/finder/results/results.h"
#include "cli/finder/search.h"

/* One of --sim's, or the real ones: what was probed there, for every row to copy. */
struct sweep_card {
    struct search base;
    char name[sizeof((struct card *)0)->name], gpus[24];
};

enum row_status {
    ROW_WAITING,
    ROW_UNFINISHED,
    ROW_FITS,
    ROW_NOTHING_FITS,
    ROW_ERROR,
};

struct sweep_row {
    size_t index;
    struct point values; /* of --vary */
    const char *card;    /* as it was typed, or the real one's name */
    enum row_status status;
    struct search *search; /* once it has begun */

    /* While it waits: the row with an outcome that is most like it, or NULL. */
    const struct sweep_row *nearest;
    double distance;

    /* Once it is over. Each number is zero where there is none. */
    struct results results;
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
    struct sweep_card *cards;
    struct sweep_row *rows;
    struct error failure; /* why the exit code is not zero, or "" */
};

#define EACH_ROW(name, sweep)                       \
    struct sweep_row *name = (sweep)->rows;         \
    name < (sweep)->rows + (sweep)->grid.row_count; \
    name++
