#include "sim/api/entry.h"

#include "sim/base/clock.h"
#include "sim/base/lock.h"
#include "sim/base/notes.h"
#include "sim/model/capture.h"

#include <string.h>

#define POLL_NS 200000

static _Atomic uint64_t stall_round, stalled_count;
static _Thread_local struct {
    const char *name;
    bool after_effect;
    uint64_t round;
} stall;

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
        clock_sleep_until(clock_now_ns() + duration_us * 500);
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
        clock_sleep_until(clock_now_ns() + POLL_NS);
}

/* NCCL's guide warns that a graph's launch may block until its peers on other cards have begun. */
static void await_peers(void)
{
    static _Atomic uint64_t begun_count;
    uint64_t peers = (uint64_t)settings_get()->graph_peers;
    for (uint64_t wanted = round_up(++begun_count, peers); begun_count < wanted;)
        clock_sleep_until(clock_now_ns() + POLL_NS);
}

CUresult entry_begin(unsigned index)
{
    unsigned traits = entries[index].traits;
    stream_default_is_per_thread = traits & TRAIT_PER_THREAD;
    entry_calls[index]++;
    stall_if_asked(index, false);
    if (traits & TRAIT_COLLECTIVE)
        await_peers();
    take_half_the_time(traits);
    lock_take();
    if (!(traits & TRAIT_EARLY) && !device_is_ready())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (traits & TRAIT_CONTEXT)
        TRY(context_check(context_current()));
    return traits & TRAIT_UNSAFE ? capture_check_unsafe() : CUDA_SUCCESS;
}

CUresult entry_end(unsigned index, CUresult result)
{
    lock_drop();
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

uint64_t bssim_call_count(const char *name)
{
    uint64_t calls = 0;
    for (unsigned i = 0; i < entry_count; i++)
        if (!strcmp(entries[i].symbol, name) || !strcmp(entries[i].base_name, name))
            calls += entry_calls[i];
    return calls;
}
