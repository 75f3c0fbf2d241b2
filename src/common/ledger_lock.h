/* File locks that last exactly as long as a process, with no descriptor if possible.
 *
 * An open-file-description lock lives while anything refers to the description, and a mapping
 * does. It then survives the host closing every descriptor, ends at death or exec, is not passed to
 * a forked child, and means the same in every PID namespace. A stacked file system such as
 * overlayfs maps the file beneath, so there a descriptor has to stay. */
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

/* Whether some process has the ledger at this path open. It takes no lock itself. */
bool ledger_lock_is_in_use(const char *path);

/* Makes the descriptor's locks outlive it, until ledger_lock_drop. NULL on failure. The caller
 * holds ledger_fork_lock. */
void *ledger_lock_keep(int fd);
void ledger_lock_drop(void *kept);

/* For the child of a fork, which must not keep its parent's locks alive. */
void ledger_lock_forget(void);
