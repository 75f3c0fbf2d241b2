/* Notices descendants that use the GPU outside a job's limit, as after su or env -i. */
#pragma once

#include "common/ledger_file.h"

#include <sys/types.h>

enum {
    UNGUARDED_MOST_NAMED = 16
};

/* Zero it, and then set the first. */
struct unguarded {
    const struct ledger_file *job;
    pid_t named[UNGUARDED_MOST_NAMED];
    unsigned named_count;
    uint64_t next_ns;
    uint64_t paid_until_ns; /* when the looks so far will have been their share of the time */
};

/* If a look is due, warns of each one that has a context now and was not named before. Returns when
 * the next is due. */
uint64_t unguarded_look(struct unguarded *unguarded);
