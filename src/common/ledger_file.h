/* Making, opening and removing ledger files. */
#pragma once

#include "common/quota.h"

struct ledger_file {
    struct ledger *ledger;
    struct place place;
    dev_t device;
    ino_t inode;
    void *open_lock; /* keeps the file from being removed; NULL for a private ledger */
    void *slot_lock;
    int slot;    /* -1 until ledger_join */
    int kept_fd; /* see ledger_keep_descriptor; under ledger_fork_lock */
};

/* What ledger_open and ledger_remove return besides 0 and -1. The error is set. */
enum {
    LEDGER_MISSING = -2,
    LEDGER_IN_USE = -3,
};

enum ledger_opening {
    LEDGER_EXISTING,
    LEDGER_CREATE, /* if missing; `quota` is then a new group's quota */
};

/* Refuses by name a file that is truncated, foreign or of another version. A job's ledger that
 * nobody has open is left from a killed job: it is removed, and counts as missing. Making or
 * removing a job's ledger removes all such files from the folder. */
int ledger_open(struct ledger_file *file, const struct place *place, enum ledger_opening opening,
                const struct quota *quota, struct error *error);

/* A ledger in memory, for a process that is in no job. */
int ledger_open_private(struct ledger_file *file, struct error *error);

/* A new descriptor of the very file that is mapped, or -1. */
int ledger_reopen(const struct ledger_file *file);

/* Keeps a descriptor, with which dead members can be cleared even after this process has dropped
 * privileges, changed its root or used up its descriptors. The host may close it at any time. */
void ledger_keep_descriptor(struct ledger_file *file);

/* That descriptor if it is still open on this file, or -1. */
int ledger_kept_descriptor(const struct ledger_file *file);

/* Stops keeping the file, and removes a job's if nobody else does. The mapping and the slot stay,
 * because an exiting process may still free memory. */
void ledger_leave(struct ledger_file *file);

/* Leaves, gives up the slot and unmaps. */
void ledger_close(struct ledger_file *file);

/* Fails, saying so, while anyone has the ledger open: removing it would split the quota in two.
 * Leaves a foreign or newer file alone. */
int ledger_remove(const struct place *place, struct error *error);
