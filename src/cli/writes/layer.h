/* The folder that takes a program's writes in place of the user's files. src/writes fills it. */
#pragma once

#include "common/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define LAYER_UPLOADS "uploads"

/* Whether we run under private writes ourselves. Our programs then share that layer. */
bool layer_is_inherited(void);

/* A scratch folder in `parent`, or in TMPDIR. `is_shared` if several machines may write to it. */
char *layer_make(const char *parent, bool is_shared, struct error *error);

/* Before the program starts: has it see `text` in place of what the file `path` holds. */
int layer_put_file(const char *layer, const char *path, const char *text, struct error *error);

/* From now on, a file that the program closes in a cache may be only a part. */
void layer_note_stop(const char *layer);

/* Sets the error, which names the disk, if the program has no room to write. */
bool layer_is_full(const char *layer, struct error *error);

struct layer_weight {
    uint64_t bytes;
    char path[256]; /* where most of that is, as the program sees it; "" if too long */
};

struct layer_weight layer_weigh(const char *layer);

/* These two first hand Python's compiled libraries on to later runs. `layer` may be NULL. */
void layer_drop(const char *layer);

/* Returns the folder that now stays, which the caller frees; NULL if nothing was written. */
char *layer_keep(const char *layer);
