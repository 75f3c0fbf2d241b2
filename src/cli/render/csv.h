/* Writes text into a cell of a CSV file so that it stays text. */
#pragma once

#include <stdio.h>

/* `text` may be NULL. */
void csv_text(FILE *out, const char *text);
