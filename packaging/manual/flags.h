/* Reads the commands' own option tables, from which the manual and the completion are written. */
#pragma once

#include "cli/base/command.h"

/* Calls `visit` for each flag that --help shows, and for each heading, whose name is NULL. */
void flags_each(const struct argp *argp, void (*visit)(const struct argp_option *));

void write_overview_page(void);
void write_command_page(const struct command *command);
void write_completion(void);
