/* A lock of one word: an uncontended use is two instructions, and zeroing it after fork is safe. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

struct lock {
    atomic_int state; /* 0 free, 1 held, 2 held with waiters */
};

static inline void lock_take(struct lock *lock)
{
    int expected = 0;
    if (__builtin_expect(atomic_compare_exchange_strong(&lock->state, &expected, 1), 1))
        return;
    while (atomic_exchange(&lock->state, 2))
        syscall(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
}

static inline void lock_give(struct lock *lock)
{
    if (__builtin_expect(atomic_exchange(&lock->state, 0) == 2, 0))
        syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
