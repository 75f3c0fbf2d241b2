/* Writes text into an HTML or SVG page so that it stays text. */
#pragma once

#include <stdio.h>

/*
 * Safe between tags and inside a quoted attribute. Control characters, and bytes that are not
 * UTF-8, are shown as U+FFFD.
 */
void html_text(FILE *out, const char *text);

/* The tag and the class, which may be NULL, are our own. */
void html_element(FILE *out, const char *tag, const char *class, const char *text);

/* The same, and it frees `text`. NULL writes nothing. */
void html_take_element(FILE *out, const char *tag, const char *class, char *text);

/* The head, with a policy that forbids scripts and all loading, and the open body tag. */
void html_begin(FILE *out, const char *title);

/* The same, but `script`, which must be our own, runs once the page has been read. */
void html_begin_with_script(FILE *out, const char *title, const char *script);

void html_end(FILE *out);
