/* Words what a search found: its closing line, warnings, notes and advice. */
#pragma once

#include "cli/finder/result/result.h"

/* Fills them in, with the figures that they name. The risks must be there already. */
void notes_collect(const struct evidence *evidence, struct result *result);
