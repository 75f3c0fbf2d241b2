/* The simulated driver's one lock, which guards all of its state in this process. */
#pragma once

#include <stdint.h>

void lock_take(void);
void lock_drop(void);

/* Lets other threads in meanwhile, so that any object may be gone afterwards. */
void lock_wait_until(uint64_t time_ns);

/* Call in the child of a fork, where the thread that held the lock may be missing. */
void lock_after_fork(void);
