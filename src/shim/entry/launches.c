#include "shim/entry/launches.h"

#include "common/torch_ring.h"
#include "shim/account/context.h"
#include "shim/life.h"

#include <stdlib.h>

/* How far the host may run ahead of the device, in passes, before some go untimed. */
enum {
    MAX_EVENTS = 256
};

PER_PROCESS atomic_bool launches_marked;

/* Events from `oldest` up to `next` are recorded. They all belong to the first marker's context.
 * One thread at a time is busy with them. It may block in the driver, so no other waits for it. */
static PER_PROCESS struct {
    _Atomic uint32_t context; /* 1 + its owner, or 0 */
    atomic_bool is_busy, context_has_ended, skipped;
    uint64_t oldest, next;
    cu_handle events[MAX_EVENTS];
    uint64_t rounds[MAX_EVENTS];
    bool follows_a_gap[MAX_EVENTS];
} timing;

bool launches_are_watched(void)
{
    const char *folder = secure_getenv(setting_table[SETTING_LAUNCHES].variable);
    return folder && *folder;
}

bool launches_start(void)
{
    life_prepare();
    return ring_open();
}

void launches_mark_step(void)
{
    if (!launches_start())
        return;
    launches_append(ring_mapped, LAUNCH_STEP_MARK);
    if (atomic_load(&ring_mapped->marker) == LAUNCH_STEP_MARK)
        atomic_store(&launches_marked, true);
}

EXPORT uint64_t bsguard_trial_launches(void)
{
    return atomic_load(&ring_state) == RING_MAPPED ? atomic_load(&ring_mapped->launches) : 0;
}

EXPORT void bsguard_trial_mark_pass(void)
{
    static PER_PROCESS _Atomic uint64_t refusals_then;
    if (atomic_load(&ring_state) != RING_MAPPED)
        return;
    struct launch_ring *ring = ring_mapped;
    uint64_t refusals = __atomic_load_n(&ring->memory.refusals.count, __ATOMIC_RELAXED);
    if (atomic_exchange(&refusals_then, refusals) != refusals)
        atomic_fetch_add(&ring->refused_passes, 1);
    if (ring->marker == LAUNCH_PASS_MARK)
        atomic_store(&launches_marked, true);
}

/* For python/bsguard/warm, whose trials cannot be forked from a process that has used CUDA. */
EXPORT void bsguard_trial_on_first_call(void (*callback)(void));
EXPORT void bsguard_trial_on_first_call(void (*callback)(void))
{
    life_before_first_call = callback;
}

static void read_finished(struct launch_ring *ring)
{
    for (; timing.oldest + 1 < timing.next; timing.oldest++) {
        size_t start = timing.oldest % MAX_EVENTS, end = (timing.oldest + 1) % MAX_EVENTS;
        float ms = 0;
        cu_result result = DRIVER(cuEventQuery)(timing.events[end]);
        if (result == CU_OK)
            result = DRIVER(cuEventElapsedTime)(&ms, timing.events[start], timing.events[end]);
        if (result != CU_OK) {
            if (result != CU_NOT_READY)
                atomic_store(&ring->timing_failed, 1);
            return;
        }
        if (timing.follows_a_gap[end] || ms < 0 ||
            timing.rounds[start] != atomic_load(&ring->timing_round))
            continue;
        uint64_t pass = atomic_load(&ring->passes_timed);
        atomic_store(&ring->pass_ns[pass % LAUNCH_RING_PASSES], (uint64_t)((double)ms * 1e6));
        atomic_store(&ring->passes_timed, pass + 1);
    }
}

static void record_event(struct launch_ring *ring, cu_handle stream)
{
    size_t index = timing.next % MAX_EVENTS;
    if (timing.next - timing.oldest == MAX_EVENTS || driver_is_capturing(stream)) {
        timing.skipped = true;
    } else if ((timing.events[index] || DRIVER(cuEventCreate)(&timing.events[index], 0) == CU_OK) &&
               DRIVER(cuEventRecord)(timing.events[index], stream) == CU_OK) {
        timing.follows_a_gap[index] = atomic_exchange(&timing.skipped, false);
        timing.rounds[index] = atomic_load(&ring->timing_round);
        timing.next++;
    } else {
        atomic_store(&ring->timing_failed, 1);
    }
}

/* Reads the finished events, and records one on `*stream` unless that is NULL. */
static void tend_events(const cu_handle *stream)
{
    struct launch_ring *ring = ring_mapped;
    if (atomic_exchange(&timing.is_busy, true)) {
        if (stream)
            timing.skipped = true;
        return;
    }
    if (atomic_exchange(&timing.context_has_ended, false)) {
        timing.oldest = timing.next;
        for (size_t i = 0; i < MAX_EVENTS; i++)
            timing.events[i] = NULL;
    }
    if ((stream || timing.oldest + 1 < timing.next) && !atomic_load(&ring->timing_failed)) {
        struct own_calls own = driver_begin_own_calls();
        read_finished(ring);
        if (stream)
            record_event(ring, *stream);
        driver_end_own_calls(own);
    }
    atomic_store(&timing.is_busy, false);
}

void launches_begin_pass(cu_handle stream)
{
    uint32_t current = context_current()->owner + 1, timed = 0;
    atomic_store(&launches_marked, false);
    if (atomic_compare_exchange_strong(&timing.context, &timed, current) || timed == current)
        tend_events(&stream);
}

void launches_read_events(void)
{
    if (atomic_load(&ring_state) == RING_MAPPED)
        tend_events(NULL);
}

void launches_context_ended(uint32_t owner)
{
    if (timing.context != owner + 1)
        return;
    timing.context_has_ended = true;
    timing.context = 0;
}
