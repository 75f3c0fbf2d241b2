#include "common/scope.h"

#include <stdio.h>
#include <string.h>

/* The format is FILE:FOLDER:LIMIT, joined by '+'. FOLDER is escaped. The Slurm prolog writes it
 * too. */

static bool same_scope(const struct scope *a, const struct scope *b)
{
    return a->shared && b->shared && place_equals(&a->place, &b->place) &&
           a->limit.length == b->limit.length &&
           (!a->limit.length || memcmp(a->limit.start, b->limit.start, a->limit.length) == 0);
}

int scopes_add(struct scopes *scopes, const struct scope *scope, struct error *error)
{
    for (unsigned i = 0; i < scopes->count; i++)
        if (same_scope(&scopes->items[i], scope))
            return 0;
    if (scopes->count == SCOPE_MAX)
        return error_set(error, "more than %d jobs and groups are nested; run with fewer",
                         SCOPE_MAX);
    scopes->items[scopes->count++] = *scope;
    return 0;
}

static int add_named(const struct settings *settings, enum setting id, struct scopes *scopes,
                     struct error *error)
{
    bool job = id == SETTING_JOB;
    struct scope scope = {.shared = settings->text[id].length > 0};
    if (job)
        scope.limit = settings->text[SETTING_LIMIT];
    if (scope.shared && place_init(&scope.place, job ? PLACE_JOB : PLACE_GROUP, settings->text[id],
                                   settings->text[SETTING_DIR], error))
        return error_prefix(error, "BSGUARD_DIR=%.*s", SPAN_ARGS(settings->text[SETTING_DIR]));
    return job || scope.shared ? scopes_add(scopes, &scope, error) : 0;
}

static int add_inherited(struct span entry, struct scopes *scopes, struct error *error)
{
    struct scope scope = {.shared = true, .limit = entry};
    struct span file = span_split(&scope.limit, ':');
    struct span escaped = scope.limit.start ? span_split(&scope.limit, ':') : scope.limit;
    char folder[PLACE_FOLDER_MAX];
    struct limit limit;
    if (!scope.limit.start || !place_unescape(escaped, folder, sizeof folder) ||
        !place_from_file(&scope.place, span_of(folder), file) ||
        (scope.limit.length && limit_parse(scope.limit, &limit, error)))
        return error_set(error, "BSGUARD_WITHIN=%.*s was not written by bsguard; unset it",
                         SPAN_ARGS(entry));
    return scopes_add(scopes, &scope, error);
}

int scopes_read(const struct settings *settings, struct scopes *scopes, struct error *error)
{
    scopes->count = 0;
    if (add_named(settings, SETTING_JOB, scopes, error) ||
        add_named(settings, SETTING_GROUP, scopes, error))
        return -1;
    for (struct span rest = settings->text[SETTING_WITHIN]; rest.length;)
        if (add_inherited(span_split(&rest, '+'), scopes, error))
            return -1;
    return 0;
}

int scopes_write(const struct scopes *scopes, char *out, size_t size, struct error *error)
{
    size_t length = 0;
    out[0] = '\0';
    for (const struct scope *scope = scopes->items; scope < scopes->items + scopes->count;
         scope++) {
        if (!scope->shared)
            continue;
        char folder[3 * PLACE_FOLDER_MAX];
        place_escape(span_of(scope->place.folder), folder, sizeof folder);
        length += (size_t)snprintf(out + length, size - length, "%s%s:%s:%.*s", length ? "+" : "",
                                   scope->place.file, folder, (int)scope->limit.length,
                                   scope->limit.length ? scope->limit.start : "");
        if (length >= size)
            return error_set(error, "the enclosing jobs' settings are longer than %zu bytes", size);
    }
    return 0;
}
