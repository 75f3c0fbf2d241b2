#include "cli/render/csv.h"

#include "cli/base/text.h"
#include "common/text.h"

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

void csv_row(FILE *out, const char *columns, const json_t *object)
{
    for (struct span rest = span_of(columns); rest.start;) {
        struct span key = span_split(&rest, ',');
        const json_t *value = json_object_get(object, strndupa(key.start, key.length));
        const char *text = json_string_value(value);
        if (json_is_integer(value))
            fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_real(value))
            fprintf(out, "%.6g", json_real_value(value));
        else if (json_is_boolean(value))
            fputs(json_is_true(value) ? "true" : "false", out);
        else if (text && *text != '-' && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz-")])
            fputs(text, out);
        else
            csv_text(out, text);
        fputc(rest.start ? ',' : '\n', out);
    }
}
