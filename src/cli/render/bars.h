/* Labelled horizontal bars on one scale, written as inline SVG and styled by the page's classes. */
#pragma once

#include <stdio.h>

struct bar {
    char *label;       /* anyone's text */
    const char *class; /* our own */
    double value;
    double level;  /* marked across the bar, unless it is zero */
    char text[64]; /* the value in words, or why there is none */
};

void bars_write(FILE *out, const char *title, const struct bar *bars, size_t count);
