#include "cli/trial/point.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEMPLATE_MAX_BYTES (16 * MIB)
#define BATCH "{batch}"
#define TMP "{tmp}"
#define CONFIG "{config}"

static bool stands_at(const char *text, const char *at, const char *name)
{
    return *at == '{' && strncmp(at, name, strlen(name)) == 0 && (at == text || at[-1] != '$');
}

static bool holds(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)); at++)
        if (stands_at(text, at, name))
            return true;
    return false;
}

static bool any_holds(char *const *words, const char *name)
{
    while (*words && !holds(*words, name))
        words++;
    return *words;
}

bool placeholders_appear_in(const char *text)
{
    return holds(text, BATCH) || holds(text, TMP) || holds(text, CONFIG);
}

/* Returns the length, and writes only if there is an `out`. */
static size_t fill(char *out, const char *text, const struct placeholders *values)
{
    const char *const pairs[][2] = {
        {BATCH, values->batch}, {TMP, values->tmp}, {CONFIG, values->config}};
    size_t length = 0;
    for (const char *at = text; *at;) {
        struct span piece = {at, 1};
        size_t taken = 1;
        for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
            if (pairs[i][1] && stands_at(text, at, pairs[i][0])) {
                piece = span_of(pairs[i][1]);
                taken = strlen(pairs[i][0]);
            }
        }
        if (out)
            memcpy(out + length, piece.start, piece.length);
        length += piece.length;
        at += taken;
    }
    return length;
}

char *placeholders_fill(const char *text, const struct placeholders *values)
{
    char *filled = xcalloc(fill(NULL, text, values) + 1, 1);
    fill(filled, text, values);
    return filled;
}

char **placeholders_fill_all(char *const *words, const struct placeholders *values)
{
    size_t count = 0;
    while (words[count])
        count++;
    char **filled = xcalloc(count + 1, sizeof *filled);
    for (size_t i = 0; i < count; i++)
        filled[i] = placeholders_fill(words[i], values);
    return filled;
}

void placeholders_free_all(char **words)
{
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}

int placeholders_read_template(struct config_template *config, const char *path,
                               struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read '%s': %s", path, strerror(errno));
    *config = (struct config_template){path, xcalloc(TEMPLATE_MAX_BYTES + 2, 1)};
    size_t length = fread(config->text, 1, TEMPLATE_MAX_BYTES + 1, file);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return error_set(error, "cannot read '%s': %s", path, strerror(cause));
    if (length > TEMPLATE_MAX_BYTES)
        return error_set(error, "'%s' is larger than %s", path, size_text(TEMPLATE_MAX_BYTES).text);
    if (strlen(config->text) < length)
        return error_set(error, "'%s' is UTF-16 or binary; save it as UTF-8", path);
    return 0;
}

int placeholders_check(char *const *command, char *const *env, const struct config_template *config,
                       struct error *error)
{
    bool names_config = any_holds(command, CONFIG) || any_holds(env, CONFIG);
    if (names_config && !config->path)
        return error_set(error, "the command has " CONFIG ", but no --template says what to copy");
    if (config->path && !names_config)
        return error_set(error, "the program would not get the filled-in --template; put " CONFIG
                                " where the command names its config file");
    if (any_holds(command, BATCH) || any_holds(env, BATCH) ||
        (config->path && holds(config->text, BATCH)))
        return 0;
    if (config->path)
        return error_set(error, "'%s' has no " BATCH "; write it in place of the batch size",
                         config->path);
    return error_set(error, "the command has no " BATCH "; write it where the batch size goes, as "
                            "in --batch-size " BATCH ", or use --env or --template");
}
