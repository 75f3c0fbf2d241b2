/* Readies a search whose options are set and whose store is open. */
#pragma once

#include "cli/finder/jobs.h"

/* Probes the cards and chooses their limits. Returns 0 or an exit code. */
int setup_cards(struct search *search, struct error *error);

/* Loads the saved trials that still count. */
int setup_resume(struct search *search, struct error *error);

/* Warns if the card offers less than was asked for. */
void setup_check_limit(const struct search *search, const struct card *card);

/* Does that, and says on which card and within which limit the trials will run, and where `folder`
 * is. */
void setup_announce(const struct search *search, const struct jobs *jobs, const char *folder);

/* Ends the command before any trial. A folder of our own naming goes, unless it holds a log. */
__attribute__((noreturn)) void setup_give_up(const struct find_options *options, const char *folder,
                                             int code, const struct error *error);
