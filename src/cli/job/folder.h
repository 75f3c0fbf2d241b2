/* The --dir flag of the commands that look at ledgers and start no program. */
#pragma once

#include "common/text.h"

#include <argp.h>

/* The children for such a command's argp, which take no input: --dir and --json. */
extern const struct argp_child folder_children[];

/* The flag, or else BSGUARD_DIR; empty for the user's private folders. */
struct span folder_chosen(void);
