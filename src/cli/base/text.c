#include "cli/base/text.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

enum {
    ESCAPE_COLUMNS = 4,
    CUT_COLUMNS = 2
};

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

int printable_write(FILE *out, const char *text, int most_columns)
{
    if (write_start(NULL, text, INT_MAX) <= most_columns)
        return write_start(out, text, most_columns);
    int columns = write_start(out, text, most_columns - CUT_COLUMNS);
    if (out)
        fputs("..", out);
    return columns + CUT_COLUMNS;
}

void printable_write_padded(FILE *out, const char *text, int columns)
{
    int used = printable_write(out, text, columns);
    fprintf(out, "%*s", columns - used, "");
}
