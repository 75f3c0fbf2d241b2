/* Keeps fork from happening while one of our threads holds a lock of the loader's.
 *
 * glibc does not reset the lock of dl_iterate_phdr in a child, whose next dlopen or C++ exception
 * would then hang for ever. */
#pragma once

/* Around code that walks the loaded libraries. Any number of threads may be inside, and nested. */
void fork_gate_enter(void);
void fork_gate_leave(void);

/* Before fork, and after it in the parent or the child. */
void fork_gate_close(void);
void fork_gate_open(void);
