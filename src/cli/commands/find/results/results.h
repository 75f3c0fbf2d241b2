/* Shows a finished search as a table for the terminal, as CSV, and as one HTML page. */
#pragma once

#include "common/size.h"
#include "search/plan.h"

#include <stdio.h>

struct results {
    char *const *command; /* as the user typed it, ending with NULL */
    const char *device;   /* the card's name, or NULL */
    bool simulated;
    uint64_t limit_bytes;   /* before the headroom is taken off */
    struct amount headroom; /* also kept back in the predictions for other cards */
    const struct batch_set *allowed;
    enum goal goal;
    struct trials trials;
    struct plan plan; /* the last one; any state, PLAN_RUN meaning "interrupted" */
    /* NULL, or one for each trial, each of which may be NULL: why it failed, in one line. */
    const char *const *details;
    /* NULL, or ending with NULL. Only the page shows these: the caller prints them itself. */
    const char *const *warnings;
    const char *const *notes; /* such as the confirming run's length, and the advice */
};

/* The trials by size, the fixed and per-sample cost, and the batch predicted for other cards. */
void results_write_table(FILE *out, const struct results *results);
void results_write_csv(FILE *out, const struct results *results);
void results_write_html(FILE *out, const struct results *results);
