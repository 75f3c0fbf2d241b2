#include "sim/api/entry.h"

#include "sim/base/notes.h"
#include "sim/model/capture.h"
#include "sim/model/device.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#define POLL_NS 200000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool started, ready, forked;
static _Thread_local unsigned current_traits;

static _Atomic uint64_t stall_round, stalled_count;
static _Thread_local struct {
    const char *name;
    bool after_effect;
    uint64_t round;
} stall;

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
static void take_half_the_time(unsigned traits)
{
    if (!(traits & (TRAIT_MEMORY | TRAIT_MAKES_CONTEXT | TRAIT_LOADS)))
        return;
    const struct settings *settings = settings_get();
    uint64_t duration_us = traits & TRAIT_MEMORY          ? settings->latency_us
                           : traits & TRAIT_MAKES_CONTEXT ? settings->context_ms * 1000
                                                          : settings->module_ms * 1000;
    if (duration_us)
        sleep_until(settings_now_ns() + duration_us * 500);
}

void bssim_stall(const char *name, int after_effect)
{
    stall.name = name;
    stall.after_effect = after_effect;
    stall.round = stall_round;
}

uint64_t bssim_stalled_count(void)
{
    return stalled_count;
}

void bssim_resume(void)
{
    stalled_count = 0;
    stall_round++;
}

/* Like any wait in a real driver, this is a place where a thread can be cancelled. */
static void stall_if_asked(unsigned index, bool after_effect)
{
    if (!stall.name || stall.after_effect != after_effect ||
        strcmp(stall.name, entries[index].base_name) != 0)
        return;
    stall.name = NULL;
    for (stalled_count++; stall.round == stall_round;)
        sleep_until(settings_now_ns() + POLL_NS);
}

/* NCCL's guide warns that a graph's launch may block until its peers on other cards have begun. */
static void await_peers(void)
{
    static _Atomic uint64_t begun_count;
    uint64_t peers = (uint64_t)settings_get()->graph_peers;
    for (uint64_t wanted = round_up(++begun_count, peers); begun_count < wanted;)
        sleep_until(settings_now_ns() + POLL_NS);
}

CUresult entry_begin(unsigned index)
{
    unsigned traits = current_traits = entries[index].traits;
    entry_calls[index]++;
    stall_if_asked(index, false);
    if (traits & TRAIT_COLLECTIVE)
        await_peers();
    take_half_the_time(traits);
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
    take_half_the_time(entries[index].traits);
    stall_if_asked(index, true);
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
    vram_after_fork();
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
