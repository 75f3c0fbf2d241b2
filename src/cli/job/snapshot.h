/* A copy of what the jobs' and groups' ledgers in the user's folders say at one moment. */
#pragma once

#include "cli/job/usage.h"

/* One process's use of one device. */
struct member {
    unsigned slot;
    unsigned device; /* in the entry's usage.devices */
    uint32_t pid, pid_namespace;
    bool other_namespace; /* so `pid` is not the number that we would know it by */
    uint32_t uid;
    char command[sizeof(((struct ledger_slot *)0)->command) + 1];
    char job[PLACE_NAME_MAX + 1];
    uint64_t used_bytes, overhead_bytes, peak_bytes;
    uint64_t refusals; /* on all its devices */
};

struct snapshot_entry {
    struct place place;
    struct quota quota; /* all zero for a job */
    uint32_t owner;
    bool shared, is_for_everyone; /* with the Unix group `gid`, or with all */
    uint32_t gid;
    unsigned process_count; /* living */
    struct usage usage;
    uint64_t reserved_bytes[LEDGER_DEVICES]; /* held unspent by BSGUARD_RESERVE */
    struct member *members;                  /* by device, then largest first */
    size_t member_count;
};

struct snapshot {
    struct snapshot_entry *entries; /* groups, then jobs, each in order of name */
    size_t entry_count;
    char **problems; /* one message for each ledger that was refused */
    size_t problem_count;
};

/* Adds the ledgers of one kind to a zeroed snapshot. `folder` is BSGUARD_DIR, and may be empty. */
int snapshot_add(struct snapshot *snapshot, enum place_kind kind, struct span folder,
                 struct error *error);

/* Leaves out jobs that only repeat another. */
void snapshot_drop_twins(struct snapshot *snapshot);

void snapshot_free(struct snapshot *snapshot);

void snapshot_read_entry(const struct ledger_file *file, struct snapshot_entry *entry);

/* The most that is in use on any one device. */
uint64_t snapshot_most_used_bytes(const struct snapshot_entry *entry);
uint64_t snapshot_total_used_bytes(const struct snapshot_entry *entry);

/* Who may resize or remove a group, even a damaged one. Ourselves if it is missing. */
uint32_t snapshot_owner(const struct place *place);

/* "everyone", a Unix group, or NULL. Valid until the next call. */
const char *snapshot_shared_with(const struct snapshot_entry *entry);

/* A name, or else the number. Valid until the next call. */
const char *snapshot_user_name(uint32_t uid);
const char *snapshot_group_name(uint32_t gid);
