/* This process's settings, and the ledgers that it belongs to. */
#pragma once

#include "common/ledger_file.h"
#include "common/scope.h"
#include "shim/base/guest.h"

/* Valid after process_read_settings. */
extern struct settings process_settings;
extern struct scopes process_scopes;

/* Valid after process_join_ledgers. The first is the process's own job's, or a private one. */
struct process_ledgers {
    unsigned count;
    struct ledger_file files[SCOPE_MAX];
    unsigned file_of_scope[SCOPE_MAX];
};

extern struct process_ledgers process_ledgers;
HIDDEN_EXTERN atomic_bool process_attached;

/* Whether a trace, a debug log, a warning level, a reserve or a trial needs to hear of every
 * change. */
HIDDEN_EXTERN bool process_is_watched;

/* For the line at exit. */
struct process_tally {
    counter allocations, refusals, driver_refusals, injected;
};

HIDDEN_EXTERN struct process_tally process_tally;

/* Each happens once, and ends the process if it fails. */
void process_read_settings(void);
void process_join_ledgers(void);

void process_leave_ledgers(void);

static inline bool process_is_attached(void)
{
    return __builtin_expect(atomic_load_explicit(&process_attached, memory_order_acquire), 1);
}

/* Prints one line and exits with 125. Failing the CUDA call would send PyTorch to the CPU. */
__attribute__((format(printf, 1, 2), noreturn)) void process_fail(const char *format, ...);

/* What goes in a `for` over the ledgers. */
#define EACH_LEDGER(name)                                 \
    struct ledger_file *name = process_ledgers.files;     \
    name < process_ledgers.files + process_ledgers.count; \
    name++

/* Adds to one of the totals in every ledger, as in process_count(refusals, 1). */
#define process_count(total, amount)                                           \
    do {                                                                       \
        for (EACH_LEDGER(each))                                                \
            atomic_fetch_add(&each->ledger->totals.total, (uint64_t)(amount)); \
    } while (0)
