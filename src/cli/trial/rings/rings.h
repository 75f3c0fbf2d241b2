/* Finds the rings of a trial's processes, and says from all of them how far the trial has come. */
#pragma once

#include "cli/trial/printed.h"
#include "cli/trial/rings/worker.h"

/* Zero it, and then set the first two. */
struct rings {
    const char *folder;
    const struct request *request;
    struct worker *workers;
    size_t count, capacity;
    uint64_t first_reached_ns;
};

/* Takes in what is new, and fills in the steps, their timing, whether they were reached, and what
 * came of the refusals. `told` is NULL without --step-regex. `seen` must hold the ledger's figures
 * and `exited`. */
void rings_read(struct rings *rings, const struct ledger *ledger, const struct told_steps *told,
                struct observation *seen);

/* Adds how memory moved, and who held the card. */
void rings_describe(struct rings *rings, struct observation *seen);

/* What the processes have done up to this instant. The context is a `struct rings`. */
struct gpu_work rings_work(void *context);

/* The most that any one PyTorch has reserved. */
uint64_t rings_cached_bytes(const struct rings *rings);

void rings_time_anew(struct rings *rings);
void rings_close(struct rings *rings);
