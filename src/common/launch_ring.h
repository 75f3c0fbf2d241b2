/* The layout of a launch ring: the file, one for each process of a trial, through which the
 * command sees kernel launches and asks for steps to be timed.
 *
 * The shim makes "launches-PID-NONCE" in the folder named by BSGUARD_LAUNCHES at the process's
 * first launch, and sets `version` last. The command removes the name once it has mapped the ring.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#define LAUNCH_RING_PREFIX "launches-"

enum {
    LAUNCH_RING_VERSION = 1,
    LAUNCH_RING_ENTRIES = 1 << 18,
    LAUNCH_RING_PASSES = 4096,
};

/* An entry is never zero. It is a kernel's handle shifted left by one, or a graph's with the lowest
 * bit set, or this, which the program itself appends with bsguard_mark_step(). */
#define LAUNCH_STEP_MARK (UINT64_MAX - 1)

struct launch_ring {
    _Atomic uint32_t version;
    uint32_t pid;

    /* Written by the command: the entry that begins a pass, or 0. At each such launch outside
     * capture the shim records a CUDA event, and it reads finished events without waiting. */
    _Atomic uint64_t marker;

    /* Written by the shim. Launch N goes to entries[N % LAUNCH_RING_ENTRIES] just after `launches`
     * is raised, so the reader zeroes what it takes and stops at a zero. */
    alignas(64) _Atomic uint64_t launches;
    /* The device's time from one marker to the next: pass N is pass_ns[N % LAUNCH_RING_PASSES]. */
    _Atomic uint64_t passes_timed;
    _Atomic uint32_t timing_failed; /* the driver refused an event call; no more passes will come */
    _Atomic uint64_t pass_ns[LAUNCH_RING_PASSES];
    _Atomic uint64_t entries[LAUNCH_RING_ENTRIES];
};
