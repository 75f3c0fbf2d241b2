/* This process's launch ring, which exists only during a trial. */
#pragma once

#include "common/launch_ring.h"
#include "shim/base/guest.h"

enum ring_state {
    RING_UNDECIDED,
    RING_ABSENT,
    RING_MAPPED,
};

HIDDEN_EXTERN _Atomic(enum ring_state) ring_state;
HIDDEN_EXTERN struct launch_ring *ring_mapped;

/* Makes it if need be, once the settings have been read. NULL outside a trial. */
struct launch_ring *ring_open(void);
