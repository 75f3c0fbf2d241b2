/* Reads or writes a file, and says why if that fails. */
#pragma once

#include "common/error.h"

#include <jansson.h>

enum {
    FILES_REPLACE = 1, /* a reader sees the old file or the new one, never a part */
    FILES_PRIVATE = 2,
    FILES_DURABLE = 4,
};

struct out_file {
    FILE *stream;
    const char *path;
    unsigned how;
    char *draft;
};

/* "-" is standard output. `path` must last until files_finish. */
int files_create(struct out_file *file, const char *path, unsigned how, struct error *error);
int files_finish(struct out_file *file, struct error *error);

int files_write_json(const char *path, unsigned how, const json_t *document, size_t layout,
                     struct error *error);

/* Makes an empty file as a sign to another process, if it can. */
void files_touch(const char *folder, const char *name);

/* The whole of one that holds no zero byte, or NULL. The caller frees it. */
char *files_read_text(const char *path, size_t most_bytes, struct error *error);

/* Finds out before an hour's search, and leaves an existing file as it is. */
int files_check_writable(const char *path, struct error *error);
