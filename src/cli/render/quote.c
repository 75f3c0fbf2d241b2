#include "cli/render/quote.h"

#include "cli/base/memory.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"

static size_t room_for(const char *word)
{
    return 4 * strlen(word) + 3;
}

static char *append(char *end, const char *word, bool force)
{
    if (!force && *word && !word[strspn(word, PLAIN)])
        return stpcpy(end, word);
    *end++ = '\'';
    for (; *word; word++) {
        if (*word == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *word;
    }
    return stpcpy(end, "'");
}

char *quote_word(const char *word)
{
    char *text = xcalloc(room_for(word), 1);
    append(text, word, false);
    return text;
}

char *quote_argv(char *const *argv)
{
    size_t room = 1;
    for (char *const *word = argv; *word; word++)
        room += room_for(*word);
    char *text = xcalloc(room, 1), *end = text;
    for (char *const *word = argv; *word; word++) {
        if (word != argv)
            *end++ = ' ';
        /* A bare first word with an equals sign would be an assignment. */
        end = append(end, *word, word == argv && strchr(*word, '='));
    }
    return text;
}
