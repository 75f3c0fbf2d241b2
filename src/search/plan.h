/* Decides, from the trials so far and nothing else, which size to run next or what the answer is.
 */
#pragma once

#include "search/goal.h"

/*
 * To confirm an answer, run it again, append that trial and ask again. If it failed, every earlier
 * pass is set aside (samples_trusted_from) and the search goes on below it.
 */
struct plan plan_next(const struct plan_options *options, struct samples samples);

/*
 * How many of a saved search's trials to go on from. Whoever resumes one that ended in an error has
 * mended its cause, so the trials that led there go, with the guesses that a rejection prompted.
 */
size_t plan_samples_to_keep(const struct plan_options *options, struct samples samples);
