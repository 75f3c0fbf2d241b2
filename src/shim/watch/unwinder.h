/* Return addresses of the calling thread, through a libunwind that is loaded privately. */
#pragma once

#include <stdbool.h>

/* Hold no lock: the first call loads a library. With `code_was_unloaded` the slower unwinder in
 * glibc is used, because libunwind cannot be made to forget what it knew of an address. */
int unwinder_backtrace(void **addresses, int most, bool code_was_unloaded);
