/* The cards' memory, shared by a run's processes through a mapped file.
 *
 * Each process writes only its own slot, and no lock is held on the common path, so a process may
 * be killed or stopped at any moment. A slot is alive while a lock on its byte of the file is. */
#pragma once

#include "sim/base/settings.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    BOARD_SLOTS = 2048
};

enum board_use {
    BOARD_HELD,     /* allocations: they fill the card and count as held */
    BOARD_OVERHEAD, /* contexts, modules and stacks: they only fill the card */
    BOARD_MANAGED,  /* counts as held, but can be evicted, so it never fills the card */
};

struct board_share {
    _Atomic uint64_t claimed_bytes; /* resident, plus a request that is being decided */
    _Atomic uint64_t resident_bytes, held_bytes, contexts;
};

struct board_slot {
    _Atomic uint64_t pid; /* 0 if the slot is free */
    _Atomic uint64_t linger_ms;
    _Atomic uint64_t returns_ns; /* not 0 once seen dead: when its memory comes back */
    struct board_share shares[SIM_MAX_CARDS];
};

struct board {
    _Atomic uint64_t format, slots_used, releases;
    _Atomic uint64_t peak_bytes[SIM_MAX_CARDS];
    struct board_slot slots[BOARD_SLOTS];
};

/* Maps the run's board, or a private one. Like all below, it ends the process if it cannot. */
struct board *board_open(void);

/* Takes a slot for this process, until it dies or calls exec. */
struct board_slot *board_join(struct board *board);

/* Call in the child of a fork, which must not keep its parent's slot alive. */
void board_after_fork(void);

/* Frees the slots of dead processes. `self` may be NULL. */
void board_reap(struct board *board, const struct board_slot *self);

bool board_take(struct board *board, struct board_slot *self, int card, enum board_use use,
                uint64_t bytes);
void board_give(struct board *board, struct board_slot *self, int card, enum board_use use,
                uint64_t bytes);

/* Sums as of the last reaping. The first includes memory that lingers; the second does not. */
uint64_t board_resident_bytes(const struct board *board, int card);
uint64_t board_held_bytes(const struct board *board, int card);
