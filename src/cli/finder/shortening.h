/* Decides how far each trial is shortened and taken on, and what to give up if a program objects.
 */
#pragma once

#include "cli/finder/evidence.h"

/* Whether confirming runs go on past their steps. */
bool shortening_goes_on(const struct evidence *evidence);

/* All but its folder. */
struct miniature_request shortening_request(const struct evidence *evidence,
                                            const struct order *order);

/* The change that may be to blame for how this trial went, and is to go; or CHANGE_COUNT. */
enum change shortening_to_blame(const struct evidence *evidence, const struct trial *trial);

/* What is done once that change has gone, as in "with whole epochs". */
const char *shortening_without(enum change change);

/* Whether a trial that has passed is to be started again on the files that it left. */
bool shortening_tries_resuming(const struct evidence *evidence, const struct trial *trial);

/* Whether it ended as the real run does, with nothing left out of its training. */
bool shortening_ran_whole(const struct observation *seen);

/* The real run's length, in the trial's steps. */
uint64_t shortening_run_steps(const struct find_options *options, const struct observation *seen);
