/* One job's place in the queue of `run --need`, and then its claim on some cards.
 *
 * Each is a small file that only its owner writes and that everyone reads. It counts for as long as
 * it is locked, or its job's ledger is, so a death leaves nothing to repair. */
#pragma once

#include "common/scope.h"

#define TICKET_MAGIC "bsgqueue"
#define TICKET_PREFIX "need-"

enum {
    TICKET_VERSION = 1,
    TICKET_MAX_CARDS = 64,
};

struct ticket {
    char magic[8];
    uint32_t version;
    uint32_t is_holding;
    uint64_t machine; /* whose cards it takes room on; 0 if an enclosing claim has done so */
    uint64_t arrived_ns, seen_ns; /* by ticket_now_ns; a waiter renews the second */
    uint64_t need_bytes;          /* on each card */
    uint32_t gpu_count;
    uint32_t card_count;
    struct uuid cards[TICKET_MAX_CARDS]; /* those that could ever serve it */
    uint64_t chosen; /* a bit for each of them that it holds, or that its quotas let it take now */
    uint64_t bounds[SCOPE_MAX]; /* the groups and jobs that it counts against; 0 for none */
    uint32_t pid, pid_namespace;
    char command[32];
};

/* Where a ticket has this card, if its bit in `chosen` is set; or -1. */
int ticket_chosen_index(const struct ticket *ticket, const struct uuid *card);

/* The same in every process of the machine. */
uint64_t ticket_now_ns(void);

/* Our own, which is in each of the queue's folders. All zero is none. */
struct own_ticket {
    struct ticket ticket;
    char name[PLACE_NAME_MAX + 1]; /* its job's */
    unsigned copy_count;
    struct ticket_copy {
        struct place ledger; /* beside it: where others read what the job holds */
        int writer, lock;
    } copies[2];
};

int ticket_add_copy(struct own_ticket *own, const char *folder, struct error *error);

/* Shows the others what has changed. */
int ticket_publish(struct own_ticket *own, struct error *error);

/* The next program that we start keeps the ticket alive too, in case we are killed. */
void ticket_pass_on(struct own_ticket *own);

/* It stays only while processes of its job are still using the cards. */
void ticket_withdraw(struct own_ticket *own);

/* Opens the ledger beside a ticket for reading, or returns -1. */
int ticket_open_ledger(const char *folder, const char *name);

/* Reads another's, which is named TICKET_PREFIX and `name`. Removes it if it is dead and we may.
 * Returns 1 for a living one, 0 for anything else, and -1 for one of a newer format. */
int ticket_read(const char *folder, const char *name, struct ticket *ticket, uint32_t *uid);
