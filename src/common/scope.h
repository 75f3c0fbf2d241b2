/* The jobs and groups that a process is inside, each with its limit.
 *
 * The command passes them down in BSGUARD_WITHIN, so that limits only tighten: whatever a child
 * sets, it is still charged to every enclosing job. */
#pragma once

#include "common/settings.h"

enum {
    SCOPE_MAX = 12
};

struct scope {
    bool shared;        /* false: the limit is the process's own, and `place` is unused */
    struct place place; /* a group's limit is in its ledger */
    struct span limit;  /* valid text for limit_parse, or empty */
};

/* The first is always the process's own job, or its private limit. A place may come twice. */
struct scopes {
    unsigned count;
    struct scope items[SCOPE_MAX];
};

int scopes_read(const struct settings *settings, struct scopes *scopes, struct error *error);

/* Adds a scope, unless the same one is there. */
int scopes_add(struct scopes *scopes, const struct scope *scope, struct error *error);

/* Writes the shared scopes as a value for BSGUARD_WITHIN. */
int scopes_write(const struct scopes *scopes, char *out, size_t size, struct error *error);
