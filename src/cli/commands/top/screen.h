/* A full-screen view of text that is redrawn at intervals and can be scrolled. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Writes the text for a terminal so wide. Its first line stays in view. */
typedef void screen_draw(FILE *out, int columns, void *context);

/* Returns when q is pressed. The terminal is put back then, and on a signal or exit. */
void screen_run(screen_draw *draw, void *context, uint64_t interval_ns);

/* The width of the terminal on standard output, or 0 if it is none. */
int screen_columns(void);
