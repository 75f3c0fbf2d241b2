/* System calls by number. Rust and others reach through syscall() what an old libc lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Those that name a file, or ask about one. */
extern const uint32_t syscall_view_calls[];
extern const size_t syscall_view_count;

/* Makes any call, and returns as the kernel does. */
long syscall_in_view(long call, long first, long second, long third, long fourth, long fifth,
                     long sixth);
