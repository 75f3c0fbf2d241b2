/* A flame graph of who held memory at one moment, as plain HTML boxes with callers on top. */
#pragma once

#include "cli/trace/census.h"

/* `sites` ends with no site, and is put in another order. With `has_script` there is a search box.
 */
void flame_write(FILE *out, struct share *sites, bool has_script);

/* Makes the page's flame graphs zoom and search. It only moves boxes, and writes no markup. */
extern const char flame_script[];
