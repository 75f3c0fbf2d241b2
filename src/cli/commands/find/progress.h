/* Shows on stderr which trial is running, and how each ended. */
#pragma once

#include "cli/commands/find/history.h"

/* `is_first_look`: the trial is to show whether the program trains. */
void progress_begin(const struct order *order, bool is_first_look);

/* Redraws a line in place; without a terminal, prints one now and then. */
void progress_show(const struct observation *seen);

void progress_clear(void);
void progress_end(const struct record *record);
