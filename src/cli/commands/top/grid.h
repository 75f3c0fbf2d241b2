/* Rows of cells in aligned columns, narrowed to fit a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum grid_kind {
    GRID_FIGURE,
    GRID_TEXT,  /* which may be cut */
    GRID_EXTRA, /* a figure that is left out before any text is cut short */
    GRID_BAR,
};

/* A list ends with no heading. */
struct grid_column {
    const char *heading;
    enum grid_kind kind;
};

struct grid_bar {
    uint64_t used_bytes, held_bytes, peak_bytes, whole_bytes;
};

struct grid {
    const struct grid_column *columns;
    struct grid_cell {
        char *text;
        struct grid_bar bar;
    } * cells;
    size_t count, capacity;
};

__attribute__((format(printf, 2, 3))) void grid_add(struct grid *grid, const char *format, ...);
void grid_add_bar(struct grid *grid, struct grid_bar bar);

/* Writes an empty line and the grid, if it has any rows, and frees it. `width` is 0 for a file. */
void grid_write(FILE *out, struct grid *grid, int width, bool colour);
