/* Puts off the copy of a large file that is opened for update, until it is written to.
 *
 * The program gets a read-only descriptor of the lower file. Its flag O_DSYNC, which means nothing
 * there, says so even after dup, fork and exec. A write then fails, and is tried again on a copy.
 * Each process moves its descriptors and shared mappings to a copy when it hears of one. */
#pragma once

#include "writes/view/lookup.h"

#define DEFERRED_FLAG O_DSYNC

/* Small files are copied at once, until they add up, since that is exact in every case. */
bool deferred_suits(const struct entry *entry, int flags);

long deferred_open(const char *lower, int flags);

bool deferred_is(long fd);

/* For a descriptor that is. */
long deferred_copy(long fd);

/* Copies the lower file that `source` leads to, under its name if it still has one. */
long deferred_copy_source(const char *source);

extern _Atomic uint64_t deferred_known_copies;
void deferred_move_to_copies(void);

/* Wherever a process may learn of what another has written. */
static inline void deferred_catch_up(void)
{
    if (__builtin_expect(layer.state->copies != deferred_known_copies, 0))
        deferred_move_to_copies();
}

/* Set by whoever makes shared mappings, which must follow their files too. */
extern void (*deferred_move_mappings)(void);
