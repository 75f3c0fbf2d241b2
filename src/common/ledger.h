/* The layout of a ledger: the mapped file in which a job's or a group's processes keep count.
 *
 * Each process writes only its own cells and no total is stored, so a death at any instruction
 * leaves nothing half done. Group ledgers outlive releases: any change here, except giving spare
 * bytes a meaning that a reader may ignore, needs a new LEDGER_VERSION and a migration. */
#pragma once

#include "common/place.h"
#include "common/uuid.h"

#include <stdalign.h>
#include <stdatomic.h>

#define LEDGER_MAGIC "bsgledgr"
enum {
    LEDGER_PLAIN_VERSION = 1,
    LEDGER_VERSION = 2, /* a percentage or a total, which a reader of 1 would not keep to */
    LEDGER_SLOTS = 1024,
    LEDGER_DEVICES = 32,
};

typedef _Atomic uint64_t counter;

/* How an overhead figure was obtained. */
enum overhead_method {
    OVERHEAD_UNKNOWN,
    OVERHEAD_CONFIGURED,
    OVERHEAD_NVML,
    OVERHEAD_FREE_DIFFERENCE,
    OVERHEAD_ASSUMED,
};

/* One process's use of one device, on a cache line of its own. */
struct ledger_cell {
    alignas(64) counter held_bytes; /* settled, plus reservations whose calls have not returned */
    counter settled_bytes;          /* the footprint, overhead included */
    counter overhead_bytes;
    counter peak_bytes;
    counter requested_bytes; /* kept in the process's innermost ledger only */
    counter limit_bytes;     /* this process's limit on a job's total */
    union {
        counter promised_bytes; /* in a group: the limit that its job has reserved of the quota */
        counter ballast_bytes;  /* in a job: what it holds on the card for BSGUARD_RESERVE */
    };
    counter promise_key; /* which job that is; 0 for none */
};

enum ledger_slot_flags {
    SLOT_NVML_ONLY = 1, /* reads the ledger, as nvidia-smi does, and has not used CUDA */
    SLOT_HAS_FUTEX = 2, /* `robust_futex` is its owner's */
    /* While it makes a context, this byte is 1 + the device's index. */
    SLOT_STARTING_SHIFT = 8,
    SLOT_STARTING = 0xff << SLOT_STARTING_SHIFT,
};

struct ledger_slot {
    alignas(64) _Atomic uint32_t pid; /* in its own PID namespace; 0 if the slot is free */
    uint32_t uid;
    _Atomic uint32_t flags;
    uint32_t pid_namespace; /* its inode number; 0 if unknown */
    counter refusals;
    char command[16];
    char job[PLACE_NAME_MAX + 1];  /* its innermost job, if any */
    _Atomic uint32_t robust_futex; /* the kernel marks it when the owner dies or calls exec */
};

struct ledger_device {
    alignas(64) counter key; /* a hash of the UUID; 0 if the entry is free */
    counter total_bytes;     /* the real card's; 0 until `uuid` is complete */
    struct uuid uuid;
    counter limit_bytes; /* the lowest that a member has had; 0 for none */
    counter peak_bytes;
    counter overhead_at_peak_bytes;
    _Atomic uint32_t overhead_method;
    _Atomic uint32_t ballast_slot; /* 1 + the slot that holds BSGUARD_RESERVE memory, or 0 */
    counter ballast_bytes;
    counter ballast_wanted_bytes;  /* asked of the holder after the driver refused another member */
    _Atomic uint32_t ballast_bell; /* a futex: raised to wake the holder */
    _Atomic uint32_t has_promises; /* some cell has had a promise_key */
    /* When dead members were last struck out here, what they had held, and the last one's PID. */
    counter reaped_ns, reaped_bytes;
    _Atomic uint32_t reaped_pid;
    _Atomic uint32_t turn_slot; /* 1 + the slot whose pool may be about to overshoot, or 0 */
};

/* Counts over the ledger's whole life. */
struct ledger_totals {
    counter processes;       /* that used CUDA */
    counter allocations;     /* granted */
    counter refusals;        /* by us, for a limit or a quota */
    counter driver_refusals; /* by the driver, of requests that we had allowed */
    counter injected;
    counter left_refused; /* processes, living or dead, whose last act was a refused request */
    counter rules_fired;  /* bit N: fault rule N, from 0, fired in some process */
};

struct ledger_head {
    char magic[8];
    _Atomic uint32_t version;
    uint32_t kind; /* enum place_kind */
    /* A group's ceiling on each device, or SIZE_MAX_BYTES if it has only others; 0 for a job. */
    counter quota_bytes;
    union {
        struct {
            _Atomic uint32_t slots_used; /* every slot from here on is free */
            _Atomic uint32_t resizes;    /* raised after each change of the quota */
        };
        counter company; /* both at one reading */
    };
    uint64_t spare;                    /* not always zero */
    counter total_quota_bytes;         /* on the sum over all devices; 0 for none */
    _Atomic uint32_t quota_millionths; /* of each device; 0 for none */
    uint32_t owner;                    /* 1 + the user who may resize it; 0 for the file's owner */
    uint32_t is_default;
};

struct ledger {
    struct ledger_head head;
    alignas(64) struct ledger_totals totals;
    alignas(1024) struct ledger_device devices[LEDGER_DEVICES];
    struct ledger_slot slots[LEDGER_SLOTS];
    struct ledger_cell cells[LEDGER_DEVICES][LEDGER_SLOTS];
};

_Static_assert(sizeof(struct ledger) == 2233344, "the stored layout must not change");

/* Sums one counter, given as the first slot's, over the first `count` cells of a device. */
static inline uint64_t ledger_sum(const counter *first, uint32_t count)
{
    uint64_t sum = 0;
    const size_t stride = sizeof(struct ledger_cell) / sizeof *first;
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        sum += atomic_load(&first[i * stride]);
    return sum;
}

/* Bounded, because another member's stray write must not send us outside the mapping. */
static inline uint32_t ledger_slots_used(const struct ledger *ledger)
{
    uint32_t count = atomic_load(&ledger->head.slots_used);
    return count < LEDGER_SLOTS ? count : LEDGER_SLOTS;
}

/* Devices are never taken out, so those in use come first. */
static inline int ledger_devices_used(const struct ledger *ledger)
{
    int count = 0;
    while (count < LEDGER_DEVICES && atomic_load(&ledger->devices[count].key))
        count++;
    return count;
}

/* Returns whether `value` was a new maximum. */
static inline bool counter_raise(counter *maximum, uint64_t value)
{
    for (uint64_t old = atomic_load(maximum); old < value;)
        if (atomic_compare_exchange_weak(maximum, &old, value))
            return true;
    return false;
}

/* The index of a device's entry, which is made if need be. -1 if the table is full. */
int ledger_device_index(struct ledger *ledger, const struct uuid *uuid, uint64_t total_bytes);

struct ledger_count {
    bool settled;            /* or else held bytes */
    uint64_t unpromised_key; /* if not 0, this job counts as what it uses */
    bool (*leaves_out)(const void *context, uint32_t slot); /* may be NULL */
    const void *context;
};

/* A device's bytes, with each job counted as at least what it was promised. */
uint64_t ledger_sum_promised(const struct ledger *ledger, int device, struct ledger_count how);

const char *overhead_method_name(enum overhead_method method);
