#include "sim/driver/entry.h"

#include "sim/common/notes.h"
#include "sim/driver/capture.h"
#include "sim/driver/device.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool started, ready, forked;
static _Thread_local unsigned current_traits;

void entry_lock(void)
{
    pthread_mutex_lock(&lock);
}

void entry_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void sleep_until(uint64_t time_ns)
{
    struct timespec time = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
}

void entry_wait_until(uint64_t time_ns)
{
    if (!time_ns || time_ns <= settings_now_ns())
        return;
    entry_unlock();
    sleep_until(time_ns);
    entry_lock();
}

/* Half before the call takes effect and half after, to open both windows for a race. */
static void add_half_latency(unsigned traits)
{
    if (traits & TRAIT_MEMORY && settings_get()->latency_us)
        sleep_until(settings_now_ns() + settings_get()->latency_us * 500);
}

CUresult entry_begin(unsigned index)
{
    unsigned traits = current_traits = entries[index].traits;
    entry_calls[index]++;
    add_half_latency(traits);
    entry_lock();
    if (!(traits & TRAIT_EARLY) && !ready)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (traits & TRAIT_CONTEXT)
        TRY(context_check(context_current()));
    return traits & TRAIT_UNSAFE ? capture_check_unsafe() : CUDA_SUCCESS;
}

CUresult entry_end(unsigned index, CUresult result)
{
    entry_unlock();
    add_half_latency(entries[index].traits);
    return result;
}

CUresult entry_not_modelled(const char *what)
{
    note_once(NOTE_UNSUPPORTED, what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult entry_unsupported(unsigned index)
{
    entry_calls[index]++;
    return entry_not_modelled(entries[index].symbol);
}

bool entry_is_per_thread(void)
{
    return current_traits & TRAIT_PER_THREAD;
}

bool entry_is_ready(void)
{
    return ready;
}

/* As on a real driver, CUDA is unusable in a child forked after cuInit. The child never looks at
 * the driver's state, so the fork need not wait for the lock, which could deadlock against another
 * library's fork handler. */
static void in_fork_child(void)
{
    pthread_mutex_init(&lock, NULL);
    forked = started;
    ready = false;
    board_after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, in_fork_child);
}

CUresult sim_cuInit(unsigned Flags)
{
    REQUIRE(!Flags);
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (ready)
        return CUDA_SUCCESS;
    started = true;
    TRY(device_init());
    ready = true;
    return CUDA_SUCCESS;
}
