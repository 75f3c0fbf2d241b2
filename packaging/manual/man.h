/* Writes the man pages, in roff. */
#pragma once

#include "cli/base/command.h"

void write_overview_page(void);
void write_command_page(const struct command *command);
