/* One search, from its opening to its result. */
#pragma once

#include "cli/base/output.h"
#include "cli/finder/result/result.h"
#include "cli/trial/remote/launcher.h"

/* In its folder while it runs: what trials have measured of the samples. */
#define SEARCH_MEASURES ".samples"

struct search {
    struct terms terms;
    char *folder; /* absolute */
    struct launcher launcher;
    char label[32]; /* in front of its messages, if it is one of several: "row 3: " */

    struct trial_log log;
    struct evidence evidence;
    struct result result; /* its code is set early if bsguard itself cannot go on */
};

/* Loads the saved trials, if it is resumed, and reviews them. False if that has failed. */
bool search_open(struct search *search);

/* Reviews the log anew. */
void search_review(struct search *search);

/* A failure is only a warning. */
void search_save(const struct search *search);

/* Builds the result, whether or not the search was opened or has come to its end. */
void search_close(struct search *search);

/* As output_note, after the label. */
#define search_note(search, format, ...) output_note("%s" format, (search)->label, __VA_ARGS__)

/* Ends the command before any trial. A folder of our own naming goes, unless it holds a log. */
__attribute__((noreturn)) void search_give_up(const struct search *search);
