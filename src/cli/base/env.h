/* The environment that a child will get, built without touching our own. */
#pragma once

#include <stddef.h>

/* All zero may be added to. */
struct env {
    char **entries; /* "NAME=value", ending with NULL: pass it to execve */
    size_t count, capacity;
};

/* Starts as a copy of `entries`: `environ`, or another env's. */
void env_init(struct env *env, char *const *entries);
void env_free(struct env *env);

/* NULL if unset or empty. */
const char *env_get(const struct env *env, const char *name);

__attribute__((format(printf, 3, 4))) void env_set(struct env *env, const char *name,
                                                   const char *format, ...);
void env_append(struct env *env, const char *entry); /* whatever it is */
void env_put(struct env *env, const char *entry);    /* "NAME=value" */
void env_unset(struct env *env, const char *name);

/* Puts `item` first in a colon-separated list such as LD_PRELOAD. */
void env_prepend(struct env *env, const char *name, const char *item);
