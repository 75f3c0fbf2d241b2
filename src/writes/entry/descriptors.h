/* libc's functions on descriptors and mappings, which must follow a file to its copy. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* After a write has failed with `failure`: whether the file has now been copied, so that the write
 * is to be tried again. It may change `*failure` to why that could not be done. */
bool descriptors_retry_write(int fd, int *failure);

/* As the system call mmap. */
long descriptors_map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
