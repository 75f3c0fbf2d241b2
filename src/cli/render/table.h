/* A table that is filled once, and laid out for a terminal or for a page. */
#pragma once

#include <stdio.h>

/* What a column holds is its class in the page, which more classes may follow. */
#define TABLE_NUMBER NULL
#define TABLE_WORD "word"
#define TABLE_TEXT "text" /* of any length, so only for the last */

/* All zero is empty. */
struct table {
    struct table_cell {
        char *text;
        const char *heading, *class, *row_class;
    } * cells;
    size_t count, capacity, columns, rows;
    const char *row_class;
};

/* Begins one. Its class may be NULL. */
void table_row(struct table *table, const char *class);

/* Every row has the same headings. They and the classes must last until the table is written. */
__attribute__((format(printf, 4, 5))) void table_add(struct table *table, const char *heading,
                                                     const char *class, const char *format, ...);

/* Each frees the table. */
void table_write_text(FILE *out, struct table table);
void table_write_html(FILE *out, struct table table);
