#include "cli/trial/point.h"

#include "cli/base/memory.h"

#include <ctype.h>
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
