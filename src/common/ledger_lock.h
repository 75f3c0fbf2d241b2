/* File locks that last exactly as long as a process, with no descriptor kept open.
 *
 * An open-file-description lock lives while anything refers to the description, and a mapping
 * does. It then survives the host closing every descriptor, ends at death or exec, is not passed to
 * a forked child, and means the same in every PID namespace. */
#pragma once

#include "common/lock.h"

#include <stdbool.h>

/* Which byte of a ledger is locked. */
enum {
    LEDGER_LOCK_OPEN = 0, /* read-locked by all who use the file; write-locked to unlink it */
    LEDGER_LOCK_SLOT = 1, /* plus a slot: write-locked by its owner; read-locked to clear it */
};

/* Held while a descriptor has a lock, and across fork: a child would keep the lock alive. */
extern struct lock ledger_fork_lock;

/* Never waits. `type` is F_RDLCK, F_WRLCK or F_UNLCK. */
bool ledger_lock_try(int fd, int byte, int type);

/* Whether another description has any lock on the byte. */
bool ledger_lock_is_held(int fd, int byte);

/* Makes the descriptor's locks outlive it, until ledger_lock_drop. NULL on failure. */
void *ledger_lock_keep(int fd);
void ledger_lock_drop(void *kept);
