/* One combination: begins its search, and sums up what came of it. */
#pragma once

#include "cli/commands/sweep/sweep.h"

/* Makes its search, with any saved trials. False if that has already failed. */
bool row_begin(const struct sweep *sweep, struct sweep_row *row);

void row_end(struct sweep_row *row);

/* "ckpt=true, l4", on one line. The caller frees it. */
char *row_title(const struct sweep *sweep, const struct sweep_row *row);

/* "fastest; risk: uneven", or why it has no answer. The caller frees it. */
char *row_remark(const struct sweep_row *row);

const char *row_status_name(const struct sweep_row *row);
