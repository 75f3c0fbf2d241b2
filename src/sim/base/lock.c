#include "sim/base/lock.h"

#include "sim/base/clock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lock_take(void)
{
    pthread_mutex_lock(&lock);
}

void lock_drop(void)
{
    pthread_mutex_unlock(&lock);
}

void lock_wait_until(uint64_t time_ns)
{
    if (!time_ns || time_ns <= clock_now_ns())
        return;
    lock_drop();
    clock_sleep_until(time_ns);
    lock_take();
}

void lock_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
}
