#include "cli/trial/point.h"

#include "cli/base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool stands_at(const char *text, const char *at, const char *name)
{
    return *at == '{' && strncmp(at + 1, name, strlen(name)) == 0 && at[1 + strlen(name)] == '}' &&
           (at == text || at[-1] != '$');
}

bool point_is_named_in(const char *name, const char *text)
{
    const char *at = text;
    while (*at && !stands_at(text, at, name))
        at++;
    return *at;
}

bool point_shows_in(struct point point, const char *text)
{
    for (size_t i = 0; i < point.count; i++)
        if (point_is_named_in(point.values[i].name, text))
            return true;
    return false;
}

const char *point_text(struct point point, const char *name)
{
    for (size_t i = 0; i < point.count; i++)
        if (strcmp(point.values[i].name, name) == 0)
            return point.values[i].text;
    return NULL;
}

int point_check_name(const char *name, struct error *error)
{
#define FIRST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
    size_t length = strspn(name, FIRST_LETTERS "0123456789.-");
    if (!strspn(name, FIRST_LETTERS) || name[length] || length > POINT_NAME_MAX)
        return error_set(error,
                         "'%.80s' is not a name such as seq: a letter, then up to %d letters, "
                         "digits, dots, dashes or underscores, with no braces",
                         name, POINT_NAME_MAX - 1);
    if (strcmp(name, POINT_TMP) == 0)
        return error_set(error, "{%s} is each trial's own folder; choose another name", name);
    return 0;
}

char *point_fill(struct point point, const char *text)
{
    struct xtext filled;
    FILE *out = xtext_open(&filled);
    for (const char *at = text; *at; at++) {
        size_t i = 0;
        while (i < point.count && !stands_at(text, at, point.values[i].name))
            i++;
        if (i == point.count) {
            fputc(*at, out);
        } else {
            fputs(point.values[i].text, out);
            at += 1 + strlen(point.values[i].name);
        }
    }
    return xtext_close(&filled);
}

char **point_fill_words(struct point point, char *const *words)
{
    size_t count = words_count(words);
    char **filled = xcalloc(count + 1, sizeof *filled);
    for (size_t i = 0, kept = 0; i < count; i++) {
        char *word = point_fill(point, words[i]);
        if (*word || !*words[i] || (!kept && i + 1 == count))
            filled[kept++] = word;
        else
            free(word);
    }
    return filled;
}

struct point_label point_label(struct point point)
{
    struct point_label label = {""};
    for (size_t i = 0, length = 0; i < point.count && length < sizeof label.text; i++)
        length += (size_t)snprintf(label.text + length, sizeof label.text - length, "%s%s-%s",
                                   i ? "-" : "", point.values[i].name, point.values[i].text);
    for (char *at = label.text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-.", *at))
            *at = '_';
    return label;
}
