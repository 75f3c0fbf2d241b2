/* The command line of `bsguard find`. */
#pragma once

#include "cli/base/env.h"
#include "cli/job/guard.h"
#include "cli/trial/workspace.h"
#include "search/advice.h"
#include "search/plan.h"

enum expect {
    EXPECT_AUTO,
    EXPECT_TRAINING,
    EXPECT_INFERENCE,
};

enum batch_meaning {
    BATCH_OF_PROCESS,
    BATCH_IN_TOTAL,
};

enum start {
    START_AUTO,
    START_COLD,
};

#define FIND_MOST_JOBS 64

extern const char *const find_expect_names[];

struct find_options {
    char **command;
    struct env env; /* --env */
    struct config_template config;
    struct guard_options guard;
    struct amount headroom;

    struct batch_rules rules;
    struct batch_set allowed;
    enum goal goal;
    uint64_t patience;
    uint64_t prefer;
    struct amount within;
    unsigned batch_is; /* enum batch_meaning */
    bool strict;

    uint64_t steps, skip_steps, confirm_steps;
    const char *step_regex;
    bool step_regex_has_group;
    uint64_t timeout_ns;
    unsigned expect; /* enum expect */
    unsigned start;  /* enum start */
    uint64_t jobs;

    struct advice_options advice;
    char **launcher; /* its words, or NULL */
    const char *output_dir, *resume, *csv, *html;
};

extern const struct flag find_flags[];

/* Anything wrong ends the command, before a trial has cost any time. */
struct find_options find_from_flags(char **command);

bool find_has_placeholder(const char *text);
