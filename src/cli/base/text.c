#include "cli/base/text.h"

#include "cli/base/memory.h"

#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
    ESCAPE_COLUMNS = 4,
    CUT_COLUMNS = 2
};

void text_write(FILE *out, const char *text, const char *(*escape)(uint32_t letter))
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = *at < 0xc0 ? 1 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
        json_t *valid = *at < 0x80
                            ? json_true()
                            : json_stringn((const char *)at, strnlen((const char *)at, length));
        uint32_t letter = !valid ? TEXT_REPLACEMENT : length == 1 ? *at : *at & 0x7fU >> length;
        for (size_t i = 1; valid && i < length; i++)
            letter = letter << 6 | (at[i] & 0x3fU);
        const char *escaped = escape ? escape(letter) : NULL;
        if (escaped || !valid)
            fputs(escaped ?: "\ufffd", out);
        else
            fwrite(at, 1, length, out);
        at += valid ? length : 1;
        json_decref(valid);
    }
}

const char *text_on_one_line(uint32_t letter)
{
    return letter < ' ' || (letter >= 0x7f && letter < 0xa0) ? " " : NULL;
}

json_t *text_json(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    struct xtext clean;
    text_write(xtext_open(&clean), text, NULL);
    string = json_string(xtext_close(&clean));
    free(clean.text);
    return string;
}

/* These would turn the figures on the rest of the line around. */
static bool changes_direction(wchar_t letter)
{
    return (letter >= 0x202a && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

static int write_start(FILE *out, const char *text, int most_columns)
{
    int columns = 0;
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        wchar_t letter;
        length = mbrtowc(&letter, text, left, &(mbstate_t){0});
        int width = length > left || changes_direction(letter) ? -1 : wcwidth(letter);
        if (columns + (width < 0 ? ESCAPE_COLUMNS : width) > most_columns)
            break;
        columns += width < 0 ? ESCAPE_COLUMNS : width;
        if (width < 0)
            length = 1;
        if (out && width < 0)
            fprintf(out, "\\x%02x", (unsigned char)*text);
        else if (out)
            fwrite(text, 1, length, out);
    }
    return columns;
}

int text_write_visible(FILE *out, const char *text, int most_columns)
{
    if (write_start(NULL, text, INT_MAX) <= most_columns)
        return write_start(out, text, most_columns);
    int columns = write_start(out, text, most_columns - CUT_COLUMNS);
    if (out)
        fputs("..", out);
    return columns + CUT_COLUMNS;
}

void text_write_padded(FILE *out, const char *text, int columns)
{
    int used = text_write_visible(out, text, columns);
    fprintf(out, "%*s", columns - used, "");
}

struct phrase text_phrase(const char *format, ...)
{
    struct phrase phrase;
    va_list args;
    va_start(args, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, args);
    va_end(args);
    return phrase;
}
