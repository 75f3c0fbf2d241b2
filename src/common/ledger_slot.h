/* A process's slot in a ledger: claiming it, and clearing it once its owner is dead. */
#pragma once

#include "common/ledger_file.h"
#include "common/sys.h"

/* How long the driver may take to free a dead process's memory. */
#define LEDGER_LATE_RETURN_NS (3 * SECOND_NS)

/* Claims a slot for the rest of this process's life. `job` names its innermost job, or is "". */
int ledger_join(struct ledger_file *file, const char *job, uint32_t flags, struct error *error);

/* Refuses a network file system, and one on which our lock has not lasted. */
int ledger_check_locks(const struct ledger_file *file, struct error *error);

enum {
    LEDGER_ALL_DEVICES = -1
};

/* The kernel walks all of a file's locks for each one that is tried, so trying every member's takes
 * time that grows with the square of their number. */
enum ledger_reaping {
    REAP_ALL,
    REAP_DOUBTFUL, /* for a member: leaves out those whose robust futex shows them alive */
};

/* Clears the slots of dead members: on all devices, or those that hold memory on one. In the second
 * case it makes no system call unless another member holds some. False if there were slots to try,
 * and the file could not be opened. */
bool ledger_reap(const struct ledger_file *file, int device, enum ledger_reaping whom);

/* For a member: whether a slot's PID, in our own namespace, names no process. That needs no
 * descriptor, but misses a zombie, an exec and other namespaces. */
bool ledger_owner_is_gone(const struct ledger_file *file, uint32_t index);
