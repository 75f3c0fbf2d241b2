/* The cards' memory, shared by a run's processes through a mapped file.
 *
 * Each process writes only its own slot, and no lock is held on the common path, so a process may
 * be killed or stopped at any moment. A slot is alive while a lock on its byte of the file is. */
#pragma once

#include "sim/base/settings.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    VRAM_SLOTS = 2048
};

enum vram_use {
    VRAM_HELD,     /* allocations: they fill the card and count as held */
    VRAM_OVERHEAD, /* contexts, modules and stacks: they only fill the card */
    VRAM_MANAGED,  /* counts as held, but can be evicted, so it never fills the card */
};

struct vram_share {
    _Atomic uint64_t claimed_bytes; /* resident, plus a request that is being decided */
    _Atomic uint64_t resident_bytes, held_bytes, contexts;
};

struct vram_slot {
    _Atomic uint64_t pid; /* 0 if the slot is free */
    _Atomic uint64_t linger_ms;
    _Atomic uint64_t returns_ns; /* not 0 once seen dead: when its memory comes back */
    struct vram_share shares[SIM_MAX_CARDS];
};

struct vram {
    _Atomic uint64_t format, slots_used, releases;
    _Atomic uint64_t peak_bytes[SIM_MAX_CARDS];
    struct vram_slot slots[VRAM_SLOTS];
};

/* Maps the run's cards, or private ones. Like all below, it ends the process if it cannot. */
struct vram *vram_open(void);

/* Takes a slot for this process, until it dies or calls exec. */
struct vram_slot *vram_join(struct vram *vram);

/* Call in the child of a fork, which must not keep its parent's slot alive. */
void vram_after_fork(void);

/* Frees the slots of dead processes. `self` may be NULL. */
void vram_reap(struct vram *vram, const struct vram_slot *self);

bool vram_take(struct vram *vram, struct vram_slot *self, int card, enum vram_use use,
               uint64_t bytes);
void vram_give(struct vram *vram, struct vram_slot *self, int card, enum vram_use use,
               uint64_t bytes);

/* Sums as of the last reaping. The first includes memory that lingers; the second does not. */
uint64_t vram_resident_bytes(const struct vram *vram, int card);
uint64_t vram_held_bytes(const struct vram *vram, int card);
