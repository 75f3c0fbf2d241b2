/* During a trial: appends launches to this process's ring, and times passes with CUDA events. */
#pragma once

#include "shim/account/account.h"
#include "shim/watch/ring.h"

/* The program marked a step: its next launch begins a pass. */
HIDDEN_EXTERN atomic_bool launches_marked;

/* Whether this process is in a trial. It reads nothing but that one variable. */
bool launches_are_watched(void);

bool launches_start(void);
void launches_begin_pass(cu_handle stream);

static inline void launches_append(struct launch_ring *ring, uint64_t identity)
{
    uint64_t position = atomic_fetch_add(&ring->launches, 1) % LAUNCH_RING_ENTRIES;
    atomic_store_explicit(&ring->entries[position], identity, memory_order_release);
}

static inline void launches_record(uint64_t identity, cu_handle stream, bool per_thread)
{
    enum ring_state state = atomic_load(&ring_state);
    if (UNLIKELY(state != RING_MAPPED) && (state == RING_ABSENT || !launches_start()))
        return;
    struct launch_ring *ring = ring_mapped;
    identity +=
        !identity * 2; /* a null kernel is the driver's to refuse; zero would stall the ring */
    launches_append(ring, identity);
    if (UNLIKELY(atomic_load(&account_left_refused)))
        account_clear_refused();
    if (UNLIKELY(identity == atomic_load(&ring->marker) || atomic_load(&launches_marked)))
        launches_begin_pass(driver_stream(stream, per_thread));
}

void launches_mark_step(void);

/* Publishes the passes whose events have finished. It never waits. */
void launches_read_events(void);

/* A context's events end with it. */
void launches_context_ended(uint32_t owner);
