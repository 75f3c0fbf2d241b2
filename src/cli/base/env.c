#include "cli/base/env.h"

#include "cli/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void append(struct env *env, char *entry)
{
    env->entries = xgrow(env->entries, env->count + 1, &env->capacity, sizeof *env->entries);
    env->entries[env->count++] = entry;
    env->entries[env->count] = NULL;
}

static char **find(const struct env *env, const char *name)
{
    size_t length = strlen(name);
    for (char **entry = env->entries; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

void env_init(struct env *env, char *const *entries)
{
    *env = (struct env){.entries = xcalloc(1, sizeof *env->entries), .capacity = 1};
    for (; *entries; entries++)
        append(env, xstrdup(*entries));
}

void env_free(struct env *env)
{
    for (size_t i = 0; i < env->count; i++)
        free(env->entries[i]);
    free(env->entries);
    *env = (struct env){0};
}

const char *env_get(const struct env *env, const char *name)
{
    char **entry = find(env, name);
    const char *value = entry ? *entry + strlen(name) + 1 : "";
    return *value ? value : NULL;
}

void env_set(struct env *env, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    /* Formatted before the old entry is freed, because an argument may point into it. */
    struct xtext entry;
    fprintf(xtext_open(&entry), "%s=", name);
    vfprintf(entry.stream, format, args);
    va_end(args);
    xtext_close(&entry);
    env_unset(env, name);
    append(env, entry.text);
}

void env_append(struct env *env, const char *entry)
{
    append(env, xstrdup(entry));
}

void env_put(struct env *env, const char *entry)
{
    size_t length = strcspn(entry, "=");
    env_set(env, strndupa(entry, length), "%s", entry + length + (entry[length] == '='));
}

void env_unset(struct env *env, const char *name)
{
    for (char **entry; (entry = find(env, name));) {
        free(*entry);
        memmove(entry, entry + 1, (size_t)(env->entries + env->count - entry) * sizeof *entry);
        env->count--;
    }
}

void env_prepend(struct env *env, const char *name, const char *item)
{
    const char *rest = env_get(env, name);
    env_set(env, name, "%s%s%s", item, rest ? ":" : "", rest ? rest : "");
}
