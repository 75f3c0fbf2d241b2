/* The --dir flag of the commands that look at ledgers and start no program. */
#pragma once

#include "cli/base/command.h"

/* --dir and --json. */
extern const struct flag folder_flags[];

/* The flag, or else BSGUARD_DIR; empty for the user's private folders. */
struct span folder_chosen(void);
