/* A job's wait in the queue, until it has a claim on cards with room. */
#pragma once

#include "cli/commands/run/need/candidates.h"

struct waiter {
    /* The caller sets these, and the ticket's arrived_ns, need_bytes and gpu_count. */
    struct own_ticket own;
    uint64_t wait_ns; /* at most */
    bool is_quiet;

    uint64_t waited_ns;
    struct queue queue;
    struct bounds bounds;
    struct candidates candidates;
    struct room_facts facts;
    struct room room;
};

/* `folder` is BSGUARD_DIR. Fails if the need can never be met. */
int waiter_join(struct waiter *waiter, const struct job *job, struct span folder,
                const char *program, struct error *error);

/* Returns 0 once the ticket holds its cards. After an interrupt it fails, and sets no error. */
int waiter_wait(struct waiter *waiter, struct error *error);

/* All but the ticket. */
void waiter_close(struct waiter *waiter);
