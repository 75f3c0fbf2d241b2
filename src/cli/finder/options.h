/* What one search is asked to do, and whether that makes sense. */
#pragma once

#include "cli/base/env.h"
#include "cli/base/text.h"
#include "cli/finder/risk.h"
#include "cli/job/guard.h"
#include "cli/render/accumulation.h"
#include "cli/trial/scheduler.h"
#include "cli/trial/workspace.h"
#include "search/plan.h"

#include <string.h>

enum expect {
    EXPECT_AUTO,
    EXPECT_TRAINING,
    EXPECT_INFERENCE,
};

enum batch_meaning {
    BATCH_OF_PROCESS,
    BATCH_IN_TOTAL,
};

#define FIND_MOST_JOBS SCHEDULER_MOST_BY_DEFAULT
#define FIND_DEFAULT_HEADROOM_MILLIONTHS 50000
#define FIND_DEFAULT_STEPS 10
#define FIND_DEFAULT_CONFIRM_STEPS 100
#define FIND_DEFAULT_RUN_STEPS 100000

extern const char *const find_expect_names[];

struct find_options {
    char **command;
    const char *searched; /* the placeholder's name; with NULL, the program is only measured */
    struct point values;  /* what a sweep holds fixed in this search */
    struct env env;       /* --env */
    struct env fixed_env; /* those of them that hold no placeholder */
    struct config_template config;
    struct guard_options guard;
    struct amount headroom;

    struct batch_rules rules;
    struct sizes allowed;
    enum goal goal;
    uint64_t patience;
    uint64_t prefer;
    struct amount within;
    bool has_within;   /* it was given */
    unsigned batch_is; /* enum batch_meaning */
    bool strict;
    bool accepts[RISK_KINDS];

    uint64_t steps, skip_steps, confirm_steps;
    bool has_confirm_steps; /* they were given */
    uint64_t run_steps;     /* zero if not given */
    const char *step_regex;
    bool step_regex_has_group;
    uint64_t timeout_ns;
    unsigned expect; /* enum expect */
    unsigned start;  /* enum start */
    uint64_t jobs;   /* zero for the default */

    struct advice_options advice;
    char **launcher; /* its words, or NULL */
    const char *output_dir, *resume, *csv, *html;
};

/* Sets `allowed` and `fixed_env`. Anything wrong ends the command, before a trial has cost any
 * time. */
void options_check(struct find_options *options);

/* As --headroom takes it. */
struct short_text options_headroom_text(const struct find_options *options);

/* Whether {`name`} would reach the program. */
bool options_use(const struct find_options *options, const char *name);

/* "batch 8" or "seq 512", or words that do without a size if none is searched. */
struct phrase options_name(const struct find_options *options, uint64_t size);

/* The number that a sweep has given {batch}, or zero. */
uint64_t options_fixed_batch(const struct find_options *options);

/* Of the simulated card on which a program that does not fit is measured. */
uint64_t options_larger_card_bytes(const struct find_options *options);

static inline bool options_want_edge(const struct find_options *options)
{
    return !options->searched || (!options->headroom.bytes && !options->headroom.millionths);
}

static inline bool options_search_batch(const struct find_options *options)
{
    return options->searched && strcmp(options->searched, POINT_BATCH) == 0;
}
