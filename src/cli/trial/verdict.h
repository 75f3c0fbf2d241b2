/* Turns what was seen of a trial into its verdict. */
#pragma once

#include "cli/base/text.h"
#include "cli/trial/observation.h"
#include "cli/trial/request.h"
#include "search/sample.h"

/* What the flags, and the other trials of the search, lead one to expect. */
struct verdict_rules {
    bool expects_steps; /* --step-regex is set, or smaller batches showed steps */
    /* For a long trial: one that was still stepping at its timeout passes after this many. */
    uint64_t enough_steps;
    enum awaited awaited;
    uint64_t least_updates;    /* for PyTorch: with fewer it has not trained */
    bool expects_training;     /* smaller batches showed backward passes */
    bool expects_launches;     /* smaller batches launched kernels */
    bool expects_no_message;   /* smaller batches passed with no word about running out */
    const char *harmless_line; /* such a word from a trial that was never refused, or NULL */
    bool unmet_is_routine;     /* it goes without the same request at every size */
};

/* `why` gets the reason in one line, or "" for `fits`. */
enum verdict verdict_of(const struct observation *seen, struct verdict_rules rules,
                        struct error *why);

/* Whether it went on working without memory that it had asked for, and so did less than was meant.
 */
bool verdict_went_without(const struct observation *seen);

/* Whether an `error` is a plain exit, as when a program turns down its arguments. */
bool verdict_may_be_rejection(const struct observation *seen);

/* The same for errors that differ only in their numbers. Zero for one that names the size. */
uint64_t verdict_error_id(const struct observation *seen, uint64_t size);

/* "32 backward passes and 2 optimizer steps" */
struct phrase verdict_training_text(const struct torch_seen *torch);
