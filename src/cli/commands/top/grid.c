#include "cli/commands/top/grid.h"

#include "cli/base/memory.h"
#include "cli/base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_COLUMNS = 12,
    GAP = 2,
    BAR_MARGIN = 7, /* "[", "]" and " 100%" */
    WIDEST_BAR = 37,
    ENOUGH_FOR_TEXT = 17,
    NARROWEST_TEXT = 4,
};

static void add_cell(struct grid *grid, struct grid_cell cell)
{
    grid->cells = xgrow(grid->cells, grid->count, &grid->capacity, sizeof *grid->cells);
    grid->cells[grid->count++] = cell;
}

void grid_add(struct grid *grid, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    add_cell(grid, (struct grid_cell){
                       .text = xchecked(vasprintf(&text, format, args) < 0 ? NULL : text)});
    va_end(args);
}

void grid_add_bar(struct grid *grid, struct grid_bar bar)
{
    add_cell(grid, (struct grid_cell){.bar = bar});
}

static void paint(FILE *out, bool colour, const char *code)
{
    if (colour)
        fprintf(out, "\033[%sm", code);
}

/* Rounded up, so that any use shows. */
static int cells_for(uint64_t bytes, uint64_t whole_bytes, int cells)
{
    if (bytes >= whole_bytes)
        return cells;
    return (int)(((unsigned __int128)bytes * (unsigned)cells + whole_bytes - 1) / whole_bytes);
}

static void write_bar(FILE *out, struct grid_bar bar, int width, bool colour)
{
    int cells = width - BAR_MARGIN;
    if (!bar.whole_bytes) {
        fprintf(out, "%*s", width, "");
        return;
    }
    int used = cells_for(bar.used_bytes, bar.whole_bytes, cells);
    int held = cells_for(bar.used_bytes + bar.held_bytes, bar.whole_bytes, cells);
    int peak = cells_for(bar.peak_bytes, bar.whole_bytes, cells);
    double percent = 100.0 * (double)bar.used_bytes / (double)bar.whole_bytes;
    fputc('[', out);
    paint(out, colour && used, percent >= 90 ? "31" : percent >= 75 ? "33" : "32");
    for (int cell = 1; cell <= cells; cell++) {
        fputc(cell <= used ? '#' : cell == peak ? '|' : cell <= held ? '=' : '.', out);
        paint(out, colour && cell == used, "0");
    }
    fprintf(out, "] %3d%%", percent > 999 ? 999 : (int)percent);
}

static int total_width(const int *widths, size_t count)
{
    int sum = -GAP;
    for (size_t i = 0; i < count; i++)
        sum += widths[i] ? widths[i] + GAP : 0;
    return sum;
}

/* Takes from the widest text or bar, until all fit or none is wider than `least`. */
static void narrow(const struct grid *grid, int *widths, size_t count, int width, int least)
{
    while (total_width(widths, count) > width) {
        int *widest = NULL;
        for (size_t i = 0; i < count; i++) {
            enum grid_kind kind = grid->columns[i].kind;
            if ((kind == GRID_TEXT || kind == GRID_BAR) &&
                widths[i] > least + (kind == GRID_BAR && least < BAR_MARGIN ? BAR_MARGIN : 0) &&
                (!widest || widths[i] > *widest))
                widest = &widths[i];
        }
        if (!widest)
            return;
        --*widest;
    }
}

static void choose_widths(const struct grid *grid, int *widths, size_t count, int width)
{
    for (size_t i = 0; i < count; i++) {
        widths[i] = text_write_visible(NULL, grid->columns[i].heading, INT_MAX);
        for (size_t at = i; at < grid->count; at += count)
            widths[i] = MAX(widths[i], grid->cells[at].text
                                           ? text_write_visible(NULL, grid->cells[at].text, INT_MAX)
                                           : WIDEST_BAR);
    }
    if (!width)
        return;
    for (size_t i = count; i-- > 0;) {
        int trial[MOST_COLUMNS];
        memcpy(trial, widths, count * sizeof *trial);
        narrow(grid, trial, count, width, ENOUGH_FOR_TEXT);
        if (grid->columns[i].kind == GRID_EXTRA && total_width(trial, count) > width)
            widths[i] = 0;
    }
    narrow(grid, widths, count, width, NARROWEST_TEXT);
}

static void write_cell(FILE *out, enum grid_kind kind, const char *text, int width, bool is_last)
{
    if (kind == GRID_FIGURE || kind == GRID_EXTRA)
        fprintf(out, "%*s", width, text);
    else if (is_last)
        text_write_visible(out, text, width);
    else
        text_write_padded(out, text, width);
}

void grid_write(FILE *out, struct grid *grid, int width, bool colour)
{
    if (!grid->count)
        return;
    size_t count = 1;
    while (grid->columns[count].heading)
        count++;
    int widths[MOST_COLUMNS];
    choose_widths(grid, widths, count, width);

    fputc('\n', out);
    paint(out, colour, "7");
    for (size_t at = 0; at < count + grid->count; at++) {
        size_t i = at % count;
        const struct grid_cell *cell = at < count ? NULL : &grid->cells[at - count];
        if (i && widths[i])
            fprintf(out, "%*s", GAP, "");
        if (cell && !cell->text)
            write_bar(out, cell->bar, widths[i], colour);
        else if (widths[i])
            write_cell(out, grid->columns[i].kind, cell ? cell->text : grid->columns[i].heading,
                       widths[i], i == count - 1);
        paint(out, colour && at == count - 1, "0");
        if (i == count - 1)
            fputc('\n', out);
        free(cell ? cell->text : NULL);
    }
    free(grid->cells);
}
