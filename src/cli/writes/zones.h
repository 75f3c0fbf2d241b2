/* The places in which a program's writes stay real, as libbsguard-writes.so is told them. */
#pragma once

#include "cli/base/env.h"
#include "common/writes_layout.h"

#include <stdbool.h>

/* All zero is empty. */
struct zones {
    struct zone {
        enum writes_item kind;
        char *path;
    } * items;
    size_t count, capacity;
};

/* `path` need not exist, and may be NULL or empty. */
void zones_add(struct zones *zones, enum writes_item kind, const char *path);

/* Devices, shared memory and the like. */
void zones_add_system(struct zones *zones, const struct env *env);

/* The caches that a program with `env` would use. With `must_exist`, a missing one is made, and
 * zones_let_go must follow. */
void zones_add_caches(struct zones *zones, const struct env *env, bool must_exist);

/* The last call removes the caches that were made, if they are still empty. */
void zones_let_go(void);

/* Does the same for a command that was killed. */
void zones_release_caches(const struct env *env);

/* Sets BSGUARD_WRITES. */
void zones_pass_on(const struct zones *zones, struct env *env);

void zones_free(struct zones *zones);
