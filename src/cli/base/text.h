/* Prints other people's text so that a terminal shows it and obeys none of it. */
#pragma once

#include <stdio.h>

/* Prints at most `most_columns` of `text`, with \xNN for each byte that is not a visible letter in
 * the LC_CTYPE locale. Returns the columns used. With `out` NULL it only measures. */
int printable_write(FILE *out, const char *text, int most_columns);

/* The same, filled with spaces to exactly `columns`. */
void printable_write_padded(FILE *out, const char *text, int columns);
