/* The cells of a sweep's table, which the terminal and the page lay out. */
#pragma once

#include "cli/commands/sweep/sweep.h"

/* Line 0 holds the headings, and the last column the remarks. */
struct cells {
    size_t line_count, column_count;
    size_t first_number; /* the columns from here up to the last hold numbers */
    char **text;
};

struct cells cells_of(const struct sweep *sweep);
void cells_free(struct cells *cells);

static inline const char *cells_at(const struct cells *cells, size_t line, size_t column)
{
    return cells->text[line * cells->column_count + column];
}

/* By samples where any row has those, or else by steps. NULL if no row was timed. */
const char *cells_speed_unit(const struct sweep *sweep);
double cells_speed(const char *unit, const struct sweep_row *row);

/* Sentences that belong under the table, ending with NULL. The caller frees the list alone. */
const char **cells_footnotes(const struct sweep *sweep);
