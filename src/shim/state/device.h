/* A GPU as this process knows it: its place in each ledger, its limits, and what it holds. */
#pragma once

#include "common/ledger_file.h"
#include "common/scope.h"
#include "shim/base/guest.h"
#include "shim/driver/nvml_probe.h"

#define PAGE_BYTES (2 * MIB)

/* What the device is charged in one ledger: its column there. */
struct charge {
    struct ledger *ledger;
    struct ledger_cell *cells, *own;
    struct ledger_device *entry;
    counter job_limit_bytes; /* LIMIT_NONE if there is none, as in a group */
    counter card_bytes;      /* of which a quota may be a percentage */
    counter lease_terms;     /* charge_terms, when the device's lease was made */
    struct ledger_file *file;
    int index; /* of the device in that ledger */
    bool is_group;
};

struct device {
    int index;
    int ordinal; /* -1 while it is known only through NVML */
    struct uuid uuid;
    uint64_t total_bytes; /* the real card's */
    counter peak_bytes, peak_requested_bytes, peak_overhead_bytes;
    counter own_limit_bytes; /* the lowest of the program's ceilings, or LIMIT_NONE */
    counter lease_bytes;     /* see charges.h */
    counter ballast_bytes;   /* held for BSGUARD_RESERVE, and charged to nobody */
    atomic_bool is_unified;  /* its memory is the host's own */
    counter uncharged_count; /* live allocations whose size the driver may count unlike us */
    struct nvml_card nvml;
    unsigned charge_count;
    struct charge charges[SCOPE_MAX]; /* the first is the process's own job */
};

HIDDEN_EXTERN struct device devices[LEDGER_DEVICES];

/* What goes in a `for` over a device's charges. */
#define EACH_CHARGE(name, device)                      \
    const struct charge *name = (device)->charges;     \
    name < (device)->charges + (device)->charge_count; \
    name++

/* Its limit or quota on this device now, or LIMIT_NONE. */
HOT uint64_t charge_limit(const struct charge *charge)
{
    return charge->is_group ? quota_on_card(&charge->ledger->head, charge->card_bytes)
                            : charge->job_limit_bytes;
}

/* Its quota on the sum over all devices, or 0. */
static inline uint64_t charge_total_limit(const struct charge *charge)
{
    return atomic_load(&charge->ledger->head.total_quota_bytes);
}

/* How many of `devices` are complete. */
int device_count(void);

/* NULL if the driver knows no such ordinal, as before cuInit. */
struct device *device_for_ordinal(int ordinal);

/* The device that holds memory made at a location. NULL for the host's memory, and with a warning
 * for a kind of location that is newer than this build. */
struct device *device_at(const struct cu_location *location);

/* For NVML, which must not start CUDA. `likely_ordinal` is used until CUDA tells the real one. */
struct device *device_for_uuid(const struct uuid *uuid, int likely_ordinal, uint64_t total_bytes);

/* Warns of entries in a list of limits that name no visible device, and so limit nothing. */
void device_check_limit_names(void);

/* The lowest of all its limits and quotas, or LIMIT_NONE. */
uint64_t device_limit(const struct device *device);

/* The same without the temporary limits. */
uint64_t device_lasting_limit(const struct device *device);

/* The program's own limits on its footprint. */
enum ceiling {
    CEILING_LASTING,
    CEILING_TEMPORARY,
    CEILING_COUNT
};

/* Also for a device that is not known yet, or BSGUARD_EVERY_DEVICE. False if there can be no such
 * ordinal. */
bool device_set_ceiling(enum ceiling ceiling, int ordinal, uint64_t limit_bytes);

static inline uint64_t device_footprint(const struct device *device)
{
    return atomic_load(&device->charges[0].own->settled_bytes);
}

static inline uint64_t device_requested(const struct device *device)
{
    return atomic_load(&device->charges[0].own->requested_bytes);
}

static inline uint64_t device_overhead(const struct device *device)
{
    return atomic_load(&device->charges[0].own->overhead_bytes);
}

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Bounded, so that an absurd request cannot overflow a sum. */
static inline uint64_t round_to_pages(uint64_t bytes)
{
    return (lesser(bytes, SIZE_MAX_BYTES + 1) + PAGE_BYTES - 1) & -PAGE_BYTES;
}
