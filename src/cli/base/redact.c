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
} * known;
static size_t count, capacity;

static void learn(struct span value, char *shown)
{
    known = xgrow(known, count, &capacity, sizeof *known);
    known[count++] = (struct known){xasprintf("%.*s", (int)value.length, value.start), shown};
}

static void learn_secret(struct span secret)
{
    if (secret.length >= SHORTEST_SECRET)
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
    char **copy = hide(words, learn_secret);
    for (char **word = copy; *word; word++)
        free(*word);
    free(copy);
}

void redact_learn_command(char *const *words)
{
    learn_from(words);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "PWD=", 4) != 0)
            learn_from((char *[]){*entry, NULL});
}

void redact_learn_variable(const char *entry)
{
    struct span value = span_of(entry), name = span_split(&value, '=');
    if (value.length >= SHORTEST_VALUE)
        learn(value, xasprintf("$%.*s", (int)name.length, name.start));
    learn_from((char *[]){(char *)entry, NULL});
}

char *redact_text(const char *text)
{
    struct xtext shown;
    FILE *out = xtext_open(&shown);
    while (*text) {
        const struct known *longest = NULL;
        for (const struct known *one = known; one < known + count; one++)
            if (*text == *one->value && strncmp(text, one->value, strlen(one->value)) == 0 &&
                (!longest || strlen(one->value) > strlen(longest->value)))
                longest = one;
        longest ? fputs(longest->shown, out) : fputc(*text, out);
        text += longest ? strlen(longest->value) : 1;
    }
    return xtext_close(&shown);
}

char **redact_words(char *const *words)
{
    return hide(words, NULL);
}
