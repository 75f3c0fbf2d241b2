/* The machine card by card: what NVML, the ledgers and the queue say, with each process once. */
#pragma once

#include "cli/job/monitor.h"
#include "cli/job/queue/queue.h"
#include "cli/job/snapshot.h"

enum guarded {
    GUARDED_UNKNOWN, /* another user's, and in no ledger that we can read */
    GUARDED_NO,
    GUARDED_YES,
};

struct overview_process {
    uint32_t pid; /* 0 stands for all that NVML shows and that cannot be told apart */
    uint32_t pid_namespace;
    bool other_namespace, has_user;
    bool is_member, is_listed; /* of a ledger; and if so, by NVML too */
    uint32_t uid;
    enum guarded guarded;
    char command[17], job[PLACE_NAME_MAX + 1], group[PLACE_NAME_MAX + 1];
    uint64_t used_bytes, limit_bytes; /* the lowest limit, or 0 */
    uint64_t peak_bytes, refusals;    /* for a member */
};

struct overview_card {
    struct uuid uuid;
    int index;     /* as nvidia-smi numbers it, or -1 */
    bool is_known; /* to NVML; or else only the ledgers' members count as used */
    char name[96];
    int busy_percent;
    uint64_t total_bytes, used_bytes;
    uint64_t claimed_bytes;             /* not used yet by the jobs that have waited for it */
    struct overview_process *processes; /* largest first */
    size_t process_count, capacity;
};

struct overview {
    struct overview_card *cards;
    size_t card_count, capacity;
    const struct queue *queue;
    bool has_nvml;
};

/* `view` has details, or is NULL. */
struct overview overview_make(const struct monitor_view *view, const struct snapshot *snapshot,
                              const struct queue *queue);
void overview_free(struct overview *overview);

size_t overview_waiting_count(const struct overview *overview);
