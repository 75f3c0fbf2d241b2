/* Passes small messages among the ranks of a communicator, through a mapped file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    EXCHANGE_MAX_BYTES = 64 * 1024,
    EXCHANGE_MAX_RANKS = 1024
};

struct exchange;

struct message {
    size_t bytes;
    char data[EXCHANGE_MAX_BYTES];
};

/* Takes a rank's place without waiting for the others. Returns NULL and sets errno on failure. */
struct exchange *exchange_join(const char *path, bool create, int ranks, int rank);

/* Where this rank writes its next message. */
struct message *exchange_outbox(struct exchange *exchange);

/* Posts that message and waits for everyone's. False if a rank's process has gone, or after an
 * abort. */
bool exchange_round(struct exchange *exchange);

/* A message of the last round, good until the next. */
const struct message *exchange_message(const struct exchange *exchange, int rank);

/* Ends a wait in another thread, and fails all later rounds. */
void exchange_abort(struct exchange *exchange);

void exchange_leave(struct exchange *exchange);
