/* Turns what was seen of a trial into its verdict. */
#pragma once

#include "cli/trial/observation.h"
#include "search/trial.h"

struct verdict_rules {
    bool expects_steps; /* --step-regex is set, or smaller batches showed steps */
    /* For a long trial: one that was still stepping at its timeout passes after this many. */
    uint64_t enough_steps;
};

/* `why` gets the reason in one line, or "" for `fits`. */
enum verdict verdict_of(const struct observation *seen, struct verdict_rules rules,
                        struct error *why);
