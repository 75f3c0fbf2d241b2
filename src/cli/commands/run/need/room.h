/* Where there is room for a job, after those that hold cards and those that came before it. No I/O.
 */
#pragma once

#include "cli/job/queue/queue.h"

/* A group or a job that ours is inside. Cards are in the order of our ticket's. */
struct room_bound {
    uint64_t key;
    uint64_t limit_bytes[TICKET_MAX_CARDS], used_bytes[TICKET_MAX_CARDS];
    uint64_t total_limit_bytes, total_used_bytes; /* over all cards; a limit of 0 is none */
};

struct room_facts {
    const struct queue *queue;
    const struct ticket *ticket;
    const char *name;
    uint64_t total_bytes[TICKET_MAX_CARDS], free_bytes[TICKET_MAX_CARDS];
    unsigned bound_count;
    struct room_bound bounds[SCOPE_MAX];
};

/* Cards are bits, as in the ticket. */
struct room {
    uint64_t chosen;  /* as many as it needs, with the most room; or none */
    uint64_t allowed; /* by its bounds, if they allow enough; or none */
    uint64_t fitting; /* those of them that have room */
    int obstacle;     /* with none allowed, the bound that is in the way */
    uint64_t unclaimed_bytes[TICKET_MAX_CARDS]; /* before the waiters have theirs */
    unsigned ahead_count;                       /* waiters that want what it wants */
    const struct queued *first_ahead;
};

struct room room_find(const struct room_facts *facts);

bool room_counts_against(const struct ticket *ticket, uint64_t bound_key);
