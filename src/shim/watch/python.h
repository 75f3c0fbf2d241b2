/* Reads the calling thread's CPython frames, with no GIL and no link to libpython.
 *
 * Taking the GIL would deadlock under PyTorch's allocator lock. It is not needed: a thread's own
 * frames cannot change while it is in C, and they keep their code objects alive. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    PYTHON_NAME_BYTES = 256,
    PYTHON_FILE_BYTES = 1024, /* of a longer path, the end is kept */
};

struct python_cursor {
    const struct python *python;
    const char *next;
    const char *code; /* these two are set by python_step */
    int offset;
};

/* Before the innermost frame. It has none if there is no interpreter that we can read, which is
 * said once. Hold no lock. */
struct python_cursor python_begin(void);

/* Moves outwards. False after the last frame. */
bool python_step(struct python_cursor *cursor);

/* Adds the frame's code and place in it to a hash. That is much quicker than naming it. */
uint64_t python_hash(const struct python_cursor *cursor, uint64_t hash);

/* Returns the line, or 0 or less for a frame that has none. The names are in UTF-8. */
int python_name(const struct python_cursor *cursor, char function[PYTHON_NAME_BYTES],
                char file[PYTHON_FILE_BYTES]);

/* The index of the first address that lies in the interpreter's own code, or else `count`. */
int python_find_interpreter(void *const *addresses, int count);
