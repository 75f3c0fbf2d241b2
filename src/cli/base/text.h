/* Writes other people's bytes so that they stay text: on a terminal, in JSON or in any markup. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Our own words, returned by value. */
struct phrase {
    char text[256];
};

__attribute__((format(printf, 1, 2))) struct phrase text_phrase(const char *format, ...);

/* Each byte that is not part of UTF-8 is read as this letter. */
#define TEXT_REPLACEMENT 0xfffd

/* Writes valid UTF-8, with what `escape` returns in place of a letter. NULL keeps the letter. */
void text_write(FILE *out, const char *text, const char *(*escape)(uint32_t letter));

/* The escape for one line of a terminal: a control character becomes a space. */
const char *text_on_one_line(uint32_t letter);

/* Adds our own words to a string that is being built, after "; " unless they are its first. */
#define text_clause(out, ...) (fputs(ftell(out) ? "; " : "", out), fprintf(out, __VA_ARGS__))

json_t *text_json(const char *text);

/* For jansson, whose integers are signed. */
static inline json_int_t text_json_number(uint64_t value)
{
    return value > INT64_MAX ? INT64_MAX : (json_int_t)value;
}

/* Prints at most `most_columns` of `text`, with \xNN for each byte that is not a visible letter in
 * the LC_CTYPE locale. Returns the columns used. With `out` NULL it only measures. */
int text_write_visible(FILE *out, const char *text, int most_columns);

/* The same, filled with spaces to exactly `columns`. */
void text_write_padded(FILE *out, const char *text, int columns);
