#include "cli/render/csv.h"

#include "cli/base/text.h"

#include <string.h>

static const char *in_quotes(uint32_t letter)
{
    return letter == '"' ? "\"\"" : text_on_one_line(letter);
}

/* Spreadsheets run a cell that starts like a formula, quoted or not; an apostrophe stops them. */
void csv_text(FILE *out, const char *text)
{
    if (!text || !*text)
        return;
    char first = text[strspn(text, " ")];
    fputs(first && (strchr("=+-@", first) || (unsigned char)first < ' ') ? "\"'" : "\"", out);
    text_write(out, text, in_quotes);
    fputc('"', out);
}
