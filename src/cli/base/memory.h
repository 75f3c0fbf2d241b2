/* Host allocations for the command, which ends with a message when one fails. */
#pragma once

#include <stdio.h>

/* For what a library has allocated. */
void *xchecked(void *pointer);

void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *items, size_t count, size_t size);
char *xstrdup(const char *text);
__attribute__((format(printf, 1, 2))) char *xasprintf(const char *format, ...);

/* Of a list that ends with NULL. */
size_t words_count(char *const *words);

/* Frees a list that ends with NULL, and its words. It may be NULL. */
void xfree_words(char **words);

/* Makes room for one more item after `count` in a growing array, and returns the array. */
void *xgrow(void *items, size_t count, size_t *capacity, size_t size);

/* Makes an array of `*count` items long enough to have `index`, with new items zeroed. */
void *xreach(void *items, size_t *count, size_t index, size_t size);

/* A stream that fills a string, which is whole once it is closed. The caller frees the string. */
struct xtext {
    FILE *stream;
    char *text;
    size_t length;
};

FILE *xtext_open(struct xtext *text);
char *xtext_close(struct xtext *text);
