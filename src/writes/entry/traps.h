/* Rust's rustix calls the kernel by instruction, and safetensors and uv rename their files through
 * it. A seccomp filter turns those calls into a signal, whose handler makes them in the view.
 *
 * The filter names each instruction by its address, so nothing else is touched, even in the
 * programs that inherit it. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Whether the file was compiled from Rust. Others are not searched, since some are gigabytes. */
bool traps_are_needed_by(const char *path);

/* For the loaded object with this base address. With `is_program`, for the program itself. */
void traps_set(ElfW(Addr) base, bool is_program);
