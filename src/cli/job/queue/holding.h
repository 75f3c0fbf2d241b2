/* How much of its claim a job has on the cards, read from the ledger beside its ticket. */
#pragma once

#include "cli/job/monitor.h"
#include "cli/job/queue/ticket.h"

struct queued {
    struct ticket ticket;
    char name[PLACE_NAME_MAX + 1];
    uint32_t uid;
    const char *folder;
    /* For a holder, by its ticket's cards: what its job has, or less if that cannot be told. */
    uint64_t used_bytes[TICKET_MAX_CARDS];
    uint64_t allocations;
};

/* `view` has details, or is NULL. */
void holding_read(struct queued *holder, const struct monitor_view *view);

/* Whether its job has had a process with this PID, in its own namespace. */
bool holding_has_member(const struct queued *holder, uint32_t pid);
