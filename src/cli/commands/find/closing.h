/* Ends a search: the table, the reports, the JSON and the answer. */
#pragma once

#include "cli/finder/search.h"

/* Returns the exit code. */
int closing_report(const struct search *search);
