/* Shared mappings of lower files. One that is asked to be writable is made read-only, and the fault
 * at its first write makes the copy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* As mmap. Sets `*needs_handler` if writing to the mapping will fault. */
long mappings_map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset,
                  bool *needs_handler);

/* Whether the address was in such a mapping, and can now be written to. */
bool mappings_allow_write(const void *address);
