#include "cli/render/table.h"

#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "cli/render/html.h"

#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

/* A longer value is shown whole, and pushes the rest of its own line along. */
#define WIDEST_COLUMN 48

void table_row(struct table *table, const char *class)
{
    table->rows++;
    table->row_class = class;
}

void table_add(struct table *table, const char *heading, const char *class, const char *format, ...)
{
    struct xtext text;
    va_list args;
    va_start(args, format);
    vfprintf(xtext_open(&text), format, args);
    va_end(args);
    table->cells = xgrow(table->cells, table->count, &table->capacity, sizeof *table->cells);
    table->cells[table->count++] =
        (struct table_cell){xtext_close(&text), heading, class, table->row_class};
    table->columns += table->rows == 1;
}

static void release(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i].text);
    free(table->cells);
}

/* Line 0 holds the headings. */
static const char *text_at(const struct table *table, size_t line, size_t column)
{
    return line ? table->cells[(line - 1) * table->columns + column].text
                : table->cells[column].heading;
}

static int width_of(const char *text)
{
    return text_write_visible(NULL, text, INT_MAX);
}

static void write_line(FILE *out, const struct table *table, size_t line, const int *widths)
{
    size_t last = table->columns - 1;
    for (size_t column = 0; column < last; column++) {
        const char *text = text_at(table, line, column);
        int spare = MAX(widths[column] - width_of(text), 0);
        bool is_number = !table->cells[column].class;
        fprintf(out, "%*s", (column ? 2 : 0) + (is_number ? spare : 0), "");
        text_write_visible(out, text, INT_MAX);
        fprintf(out, "%*s", is_number ? 0 : spare, "");
    }
    if (*text_at(table, line, last))
        fputs("  ", out);
    text_write(out, text_at(table, line, last), text_on_one_line);
    fputc('\n', out);
}

void table_write_text(FILE *out, struct table table)
{
    int *widths = xcalloc(table.columns, sizeof *widths);
    for (size_t line = 0; line <= table.rows; line++) {
        for (size_t column = 0; column < table.columns; column++) {
            int width = width_of(text_at(&table, line, column));
            widths[column] = MAX(widths[column], MIN(width, WIDEST_COLUMN));
        }
    }
    for (size_t line = 0; table.rows && line <= table.rows; line++)
        write_line(out, &table, line, widths);
    free(widths);
    release(&table);
}

void table_write_html(FILE *out, struct table table)
{
    fputs("<div class=\"wide\"><table>\n", out);
    for (size_t line = 0; table.rows && line <= table.rows; line++) {
        const struct table_cell *cells = table.cells + (line ? line - 1 : 0) * table.columns;
        if (line && cells->row_class)
            fprintf(out, "<tr class=\"%s\">", cells->row_class);
        else
            fputs("<tr>", out);
        for (size_t column = 0; column < table.columns; column++)
            html_element(out, line ? "td" : "th", cells[column].class,
                         text_at(&table, line, column));
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
    release(&table);
}
