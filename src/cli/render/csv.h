/* Writes text into a cell of a CSV file so that it stays text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* `text` may be NULL. */
void csv_text(FILE *out, const char *text);

/* One line, with the values of `object` under `columns`, which are keys with commas between. */
void csv_row(FILE *out, const char *columns, const json_t *object);
