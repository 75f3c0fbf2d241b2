/* Writes text into an HTML or SVG page so that it stays text. */
#pragma once

#include <stdio.h>

/*
 * Safe between tags and inside a quoted attribute. Control characters, and bytes that are not
 * UTF-8, are shown as U+FFFD.
 */
void html_text(FILE *out, const char *text);

/* The doctype, a policy that forbids scripts and all loading, the title and the open body tag. */
void html_begin(FILE *out, const char *title, const char *style);
void html_end(FILE *out);
