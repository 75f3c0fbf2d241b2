/* The flags that `find` and `sweep` share. */
#pragma once

#include "cli/finder/options.h"

/* They end with the heading for the guard's flags, which each command adds. */
extern const struct flag finder_flags[];

/* `searched` is NULL unless --search was given. The options have yet to pass options_check. */
struct find_options finder_from_flags(char **command);
