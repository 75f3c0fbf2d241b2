/* The groups and jobs that a waiting job is inside, and what they have left. */
#pragma once

#include "cli/base/text.h"
#include "cli/commands/run/need/room.h"
#include "cli/job/job.h"

struct bounds {
    unsigned count;
    struct bound {
        struct scope scope; /* its limit points into the job's environment */
        uint64_t key;
        bool is_own;             /* the job's own ledger, which has a limit that we inherited */
        struct ledger_file file; /* a group's, which is open from the start */
    } items[SCOPE_MAX];
    const struct ticket
        *enclosing; /* the innermost claim that we are inside, until the next read */
};

/* Leaves out those in which an enclosing claim has already taken room. */
int bounds_open(struct bounds *bounds, const struct job *job, const struct queue *queue,
                struct error *error);
void bounds_close(struct bounds *bounds);

/* A card has `ordinal` now, and one below `gpu_count` in the program. */
uint64_t bounds_limit_on(const struct bound *bound, const struct uuid *card, unsigned ordinal,
                         unsigned gpu_count, uint64_t card_bytes);

/* 0 if it has none. */
uint64_t bounds_total_limit(const struct bound *bound);

/* Fills in all but the limits on each card. */
void bounds_read_use(const struct bound *bound, const struct ticket *ticket,
                     struct room_bound *facts);

/* "group 'team'", "job 'sweep'" or "BSGUARD_LIMIT". */
struct phrase bounds_name(const struct bound *bound);
