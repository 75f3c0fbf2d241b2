/* A sweep as a table for the terminal. */
#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "cli/commands/sweep/cells.h"
#include "cli/commands/sweep/forms.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

/* A longer value is shown whole, and pushes the rest of its own line along. */
#define WIDEST_COLUMN 48

static int width_of(const char *text)
{
    return text_write_visible(NULL, text, INT_MAX);
}

static void write_line(FILE *out, const struct cells *cells, size_t line, const int *widths)
{
    size_t last = cells->column_count - 1;
    for (size_t column = 0; column < last; column++) {
        const char *text = cells_at(cells, line, column);
        int spare = MAX(widths[column] - width_of(text), 0);
        bool is_number = !column || column >= cells->first_number;
        fprintf(out, "%*s", (column ? 2 : 0) + (is_number ? spare : 0), "");
        text_write_visible(out, text, INT_MAX);
        fprintf(out, "%*s", is_number ? 0 : spare, "");
    }
    if (*cells_at(cells, line, last))
        fputs("  ", out);
    text_write(out, cells_at(cells, line, last), text_on_one_line);
    fputc('\n', out);
}

void sweep_write_table(FILE *out, const struct sweep *sweep)
{
    struct cells cells = cells_of(sweep);
    int *widths = xcalloc(cells.column_count, sizeof *widths);
    for (size_t line = 0; line < cells.line_count; line++) {
        for (size_t column = 0; column < cells.column_count; column++) {
            int width = width_of(cells_at(&cells, line, column));
            widths[column] = MAX(widths[column], MIN(width, WIDEST_COLUMN));
        }
    }
    for (size_t line = 0; line < cells.line_count; line++)
        write_line(out, &cells, line, widths);
    free(widths);
    cells_free(&cells);
}
