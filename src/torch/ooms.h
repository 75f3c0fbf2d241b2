/* Counts the out-of-memory errors that reach the program.
 *
 * The allocator reports each one that it throws, but PyTorch catches some itself: a convolution
 * falls back to an engine that needs less. It never reads those. So an error counts once its
 * message is read, to make a Python exception of it or by a handler in C++. */
#pragma once

#include <stdint.h>

/* PyTorch is about to throw one. With 0 bytes it is the CUDA runtime's, which counts at once. */
void ooms_note_thrown(uint64_t bytes, uint64_t reserved_bytes);

/* The message of any of PyTorch's errors, as C++ reads it and as it is handed to Python. */
void ooms_note_read(const char *message);
void ooms_note_raised(const char *message);

/* In a forked child. */
void ooms_forget(void);
