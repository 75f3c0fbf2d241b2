#include "cli/base/redact.h"

#include "cli/base/memory.h"
#include "common/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Shorter ones would match by chance, and garble what the program said. */
enum {
    SHORTEST_SECRET = 4,
    SHORTEST_VALUE = 8
};

static struct known {
    char *value, *shown;
    size_t length;
} * known;
static size_t count, capacity;

static void learn(struct span value, char *shown)
{
    known = xgrow(known, count, &capacity, sizeof *known);
    known[count++] =
        (struct known){xasprintf("%.*s", (int)value.length, value.start), shown, value.length};
}

static void learn_secret(struct span secret)
{
    learn(secret, SECRETS_MASK);
}

static char **hide(char *const *words, secrets_listener *on_found)
{
    size_t length = 0;
    while (words[length])
        length++;
    char **copy = xcalloc(length + 1, sizeof *copy);
    bool is_value = false;
    for (size_t i = 0; i < length; i++)
        secrets_hide_word(copy[i] = xstrdup(words[i]), &is_value, on_found);
    return copy;
}

static void learn_from(char *const *words)
{
    xfree_words(hide(words, learn_secret));
}

void redact_learn_command(char *const *words)
{
    learn_from(words);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "PWD=", 4) != 0 && strlen(strchrnul(*entry, '=')) > SHORTEST_VALUE)
            learn_from((char *[]){*entry, NULL});
}

void redact_learn_variable(const char *entry)
{
    struct span value = span_of(entry), name = span_split(&value, '=');
    if (value.length >= SHORTEST_VALUE && *value.start != '{')
        learn(value, xasprintf("$%.*s", (int)name.length, name.start));
    learn_from((char *[]){(char *)entry, NULL});
}

static char *replace_known(const char *text, size_t shortest)
{
    struct xtext shown;
    FILE *out = xtext_open(&shown);
    while (*text) {
        const struct known *longest = NULL;
        for (const struct known *one = known; one < known + count; one++)
            if (*text == *one->value && one->length >= (longest ? longest->length : shortest) &&
                strncmp(text, one->value, one->length) == 0)
                longest = one;
        longest ? fputs(longest->shown, out) : fputc(*text, out);
        text += longest ? longest->length : 1;
    }
    return xtext_close(&shown);
}

char *redact_text(const char *text)
{
    return replace_known(text, SHORTEST_SECRET);
}

char **redact_words(char *const *words)
{
    char **shown = hide(words, NULL);
    for (char **word = shown; *word; word++) {
        char *masked = *word;
        *word = replace_known(masked, SHORTEST_VALUE);
        free(masked);
    }
    return shown;
}
