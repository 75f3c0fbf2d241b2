/* The queue of `run --need`: where its tickets lie, and what they say at one moment.
 *
 * The cards are the machine's, so its folder is too, whatever BSGUARD_DIR is. A ticket is also put
 * in BSGUARD_DIR, which may be all that containers share. */
#pragma once

#include "cli/base/env.h"
#include "cli/job/queue/holding.h"

enum {
    QUEUE_MAX_TICKETS = 4096
};

struct queue {
    uint64_t machine; /* each set of simulated cards is a machine of its own */
    unsigned folder_count, own_folder_count; /* the machine's come first, the better one first */
    char folders[3][PLACE_FOLDER_MAX];
    struct queued *items; /* in order of arrival */
    size_t count, capacity;
    uint64_t read_ns; /* as a whole */
};

/* For programs with this environment. `chosen` is BSGUARD_DIR. */
int queue_open(struct queue *queue, const struct env *env, struct span chosen, struct error *error);
void queue_close(struct queue *queue);

/* Puts a ticket in. On failure it is in no folder. */
int queue_join(const struct queue *queue, struct own_ticket *own, struct error *error);

/* Reads the tickets, and what the holders use. */
int queue_read(struct queue *queue, struct error *error);

/* The same, but for most of the time a long queue is read only at its front. So it can miss a
 * claim, and is no ground for making one. */
int queue_skim(struct queue *queue, struct error *error);

/* After other figures have been read, the last of them `view` with its details: lowers the holders'
 * use to what they had all the while. Returns false if one has allocated meanwhile, whose use is
 * then taken as nothing. */
bool queue_confirm_use(struct queue *queue, const struct monitor_view *view);

/* What a holder may yet take on a card. */
uint64_t queue_unspent_bytes(const struct queued *holder, const struct uuid *card);

/* One that is stopped keeps its place, and is passed over until it goes on. */
bool queue_is_stopped(const struct queue *queue, const struct ticket *waiter);

/* What a waiter waits for, in a word: "card", "quota" or "stopped". */
const char *queue_waiting_state(const struct queue *queue, const struct ticket *waiter);
