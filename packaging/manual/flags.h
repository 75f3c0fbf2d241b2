/* Reads the commands' own option tables, from which the manual and the completion are written. */
#pragma once

#include <argp.h>

/* Calls `visit` for each flag that --help shows, and for each heading, whose name is NULL. */
void flags_each(const struct argp *argp, void (*visit)(const struct argp_option *));
