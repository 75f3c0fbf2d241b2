/* Reads the names in a real folder, with no allocation. */
#pragma once

#include <dirent.h>
#include <stdalign.h>
#include <stddef.h>

struct reader {
    long fd; /* or why it could not be opened */
    long at, length;
    alignas(struct dirent64) char entries[2048];
};

void reader_open(struct reader *reader, const char *path);

/* Leaves out "." and "..". At the end it returns NULL, and the folder is closed. */
const struct dirent64 *reader_next(struct reader *reader);

/* For stopping early. */
void reader_close(struct reader *reader);
