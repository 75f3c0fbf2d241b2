/* Reads every process's trace file in a folder as one series of events, in order of time. */
#pragma once

#include "cli/trace/decode.h"

/* `path` is a folder or one file. Sites are added to `sites`, which must outlive the reader. After
 * a failure there is nothing to close. */
int reader_open(struct reader *reader, const char *path, struct sites *sites, struct error *error);

/* NULL after the last. The item lasts until the next call. Each process ends with an item. */
const struct reader_item *reader_next(struct reader *reader);

/* In place of those two, for one file that its process may still be writing. NULL means that there
 * is no more yet, or with `is_whole` that there is no more. */
int reader_open_growing(struct reader *reader, const char *path, struct sites *sites,
                        struct error *error);
const struct reader_item *reader_next_so_far(struct reader *reader, bool is_whole);

void reader_close(struct reader *reader);
