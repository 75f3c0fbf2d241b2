/* One combination: opens its search, and sums up what came of it. */
#pragma once

#include "cli/commands/sweep/sweep.h"

/* Both as in struct searches, with the sweep for a context. */
bool row_open(void *context, struct search *search);
void row_closed(void *context, struct search *search);

/* "ckpt=true, l4", on one line. The caller frees it. */
char *row_title(const struct sweep *sweep, const struct sweep_row *row);

/* "fastest; risk: uneven", or why it has no answer. The caller frees it. */
char *row_remark(const struct sweep_row *row);
