/* A process's slot in a ledger: claiming it, and clearing it once its owner is dead. */
#pragma once

#include "common/ledger_file.h"

/* Claims a slot for the rest of this process's life. `job` names its innermost job, or is "". */
int ledger_join(struct ledger_file *file, const char *job, uint32_t flags, struct error *error);

/* What a slot records as this process's PID namespace. */
uint32_t ledger_pid_namespace(void);

/* Refuses a network file system, and one on which a lock ends with its descriptor (overlayfs). */
int ledger_check_locks(const struct ledger_file *file, struct error *error);

enum {
    LEDGER_ALL_DEVICES = -1
};

/* Clears the slots of dead members: all of them, or those that hold memory on one device. In the
 * second case it makes no system call unless another member holds some. */
void ledger_reap(const struct ledger_file *file, int device);
