/* Reading text as people type it, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A part of a string, not terminated. Print it with "%.*s" and SPAN_ARGS. */
struct span {
    const char *start;
    size_t length;
};

/* Long input is cut, so that a message still has room to name the cause. */
#define SPAN_ARGS(span) (int)((span).length > 80 ? 80 : (span).length), (span).start

struct span span_of(const char *text);

/* Drops surrounding white space, and the quotes that an env file leaves on a value. */
struct span span_trim(struct span text);

/* The same, but quotes stay. */
struct span span_trim_space(struct span text);

bool span_list_has(const char *list, char separator, const char *word);

bool span_equals(struct span text, const char *word);
bool span_equals_any_case(struct span text, const char *word);

/* Takes what precedes the first `separator` off `rest`. After the last part, rest->start is NULL.
 */
struct span span_split(struct span *rest, char separator);

/* Digits only. False on anything else, or on overflow. */
bool span_to_u64(struct span text, uint64_t *value);

/* A decimal number with no sign or exponent, as `whole` + `fraction` / `scale`. */
struct decimal {
    uint64_t whole, fraction, scale;
};

/* Takes a decimal number off the front of `rest`. False if there is none, or on overflow. */
bool span_take_decimal(struct span *rest, struct decimal *number);

/* number * unit, rounded down. False on overflow. */
bool decimal_times(struct decimal number, uint64_t unit, uint64_t *product);

/* How many single-letter edits turn one word into the other, ignoring case. For "did you mean". */
size_t text_distance(struct span a, struct span b);

/* 0 to 15, or -1. */
int text_hex_digit(char c);

/* FNV-1a. Saved searches hold its results, so it cannot change. */
uint64_t text_hash(const char *text);

/* Whether `path` is `folder` or lies below it. Both are absolute, with no link in them. */
bool text_path_is_within(const char *path, const char *folder);
