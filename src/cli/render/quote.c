#include "cli/render/quote.h"

#include "cli/base/memory.h"
#include "cli/base/redact.h"

#include <stdbool.h>
#include <string.h>

/* A shell expands commas inside braces, so a bare word may have one or the other. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.:@%"

static char *quote(char *const *words, const char *plain, bool is_command)
{
    struct xtext line;
    FILE *out = xtext_open(&line);
    for (char *const *word = words; *word; word++) {
        /* A bare first word with an equals sign would be an assignment. */
        bool bare = **word && !(*word)[strspn(*word, plain)] &&
                    !(is_command && word == words && strchr(*word, '='));
        fprintf(out, "%s%s", word == words ? "" : " ", bare ? "" : "'");
        for (const char *at = *word; *at; at++)
            fputs(*at == '\'' ? "'\\''" : (char[]){*at, '\0'}, out);
        fputs(bare ? "" : "'", out);
    }
    return xtext_close(&line);
}

char *quote_word(const char *word)
{
    return quote((char *[]){(char *)word, NULL}, PLAIN ",", false);
}

char *quote_argv(char *const *argv)
{
    return quote(argv, PLAIN ",", true);
}

char *quote_as_typed(char *const *argv)
{
    char **shown = redact_words(argv), *line = quote(shown, PLAIN "{}", true);
    xfree_words(shown);
    return line;
}
