#include "shim/account/meter.h"

#include "common/hash.h"
#include "common/lock.h"
#include "common/sys.h"
#include "shim/driver/driver.h"
#include "shim/state/charges.h"
#include "shim/state/process.h"

#include <stdlib.h>
#include <string.h>

/* No context is this small, so a figure with less than this unexplained holds no neighbour. */
#define SLACK_BYTES ((int64_t)(128 * MIB))
#define LARGEST_CONTEXT ((int64_t)(1536 * MIB))
/* With no list of processes, more than this is more likely two contexts than one. */
#define LARGEST_LONE_CONTEXT ((int64_t)(768 * MIB))

enum {
    SIGNATURE_SIZES = 8,
    SIGNATURE_TRIES = 3,
};

static PER_PROCESS struct state {
    atomic_bool pid_was_absent; /* from NVML's list, before our first context */
    atomic_bool is_exact;
    /* In a container: the PID under which NVML lists our memory, or 0. Under gVisor or MPS the
     * entry is also that of every other process in the sandbox or on the server. */
    atomic_uint alias;
    atomic_bool had_card_alone; /* with no alias, when our last context was made */
    /* Under marks_lock: what NVML's figure had of imports, and at which import_version. */
    int64_t import_bytes;
    counter marked_version;
} states[LEDGER_DEVICES];

static PER_PROCESS struct lock marks_lock;
static PER_PROCESS counter import_count, import_version, imports_under_way;

/* What this process has charged as allocations. A reading counts only between two equal ones. */
struct holdings {
    uint64_t allocated_bytes, overhead_bytes, grant_count, import_version, is_unsettled;
};

static struct holdings holdings_of(const struct device *device)
{
    const struct ledger_cell *own = device->charges[0].own;
    uint64_t held_bytes = own->held_bytes, overhead_bytes = own->overhead_bytes;
    return (struct holdings){held_bytes - overhead_bytes + device->ballast_bytes, overhead_bytes,
                             process_tally.allocations, import_version,
                             held_bytes != own->settled_bytes || device->uncharged_count ||
                                 imports_under_way};
}

/* Subtracts our allocations from a figure that was read since `before`. */
static bool excess_of(const struct device *device, const struct holdings *before,
                      uint64_t figure_bytes, int64_t *excess_bytes)
{
    struct holdings now = holdings_of(device);
    *excess_bytes = (int64_t)(figure_bytes - now.allocated_bytes);
    return figure_bytes && !now.is_unsettled && memcmp(before, &now, sizeof now) == 0 &&
           *excess_bytes >= 0;
}

static uint64_t listed_bytes(struct device *device, unsigned pid)
{
    struct nvml_list list;
    nvml_probe_processes(&device->nvml, &list);
    return nvml_list_bytes(&list, pid);
}

static bool excess_of_entry(struct device *device, unsigned pid, int64_t *excess_bytes)
{
    struct holdings before = holdings_of(device);
    return !before.is_unsettled &&
           excess_of(device, &before, listed_bytes(device, pid), excess_bytes);
}

static bool read_free(uint64_t *free_bytes)
{
    size_t free = 0, total = 0;
    bool known = OWN_CALL(DRIVER(cuMemGetInfo_v2)(&free, &total)) == CU_OK;
    *free_bytes = free;
    return known;
}

static bool excess_of_card(const struct device *device, int64_t *excess_bytes)
{
    struct holdings before = holdings_of(device);
    uint64_t free_bytes;
    if (device->is_unified || !read_free(&free_bytes))
        return false;
    *excess_bytes = 0;
    return free_bytes == device->total_bytes ||
           excess_of(device, &before, device->total_bytes - free_bytes, excess_bytes);
}

enum presence {
    HOLDING = 1,
    STARTING = 2,
};

/* Other members of our ledgers on this device. One that is in two ledgers counts twice. */
static unsigned count_members(const struct device *device, unsigned wanted)
{
    unsigned count = 0;
    for (EACH_CHARGE(charge, device)) {
        for (uint32_t i = 0; i < ledger_slots_used(charge->ledger); i++) {
            const struct ledger_slot *slot = &charge->ledger->slots[i];
            bool is_starting = slot->pid && (slot->flags & SLOT_STARTING) >> SLOT_STARTING_SHIFT ==
                                                (uint32_t)charge->index + 1;
            unsigned presence = is_starting ? STARTING : charge->cells[i].held_bytes ? HOLDING : 0;
            count += (int)i != charge->file->slot && presence & wanted;
        }
    }
    return count;
}

void meter_after_context(struct device *device)
{
    FOR_CHARGES(charge, device,
                charge->ledger->slots[charge->file->slot].flags &= ~(uint32_t)SLOT_STARTING);
}

void meter_before_context(struct device *device, struct meter_start *start)
{
    meter_after_context(device); /* another thread's mark would spoil ours */
    FOR_CHARGES(charge, device,
                charge->ledger->slots[charge->file->slot].flags |= (uint32_t)(charge->index + 1)
                                                                   << SLOT_STARTING_SHIFT);
    FOR_CHARGES(charge, device, charge_reap(charge));
    start->has_looked = true;
    start->member_count = count_members(device, HOLDING);
    start->has_free = nvml_probe_free(&device->nvml, &start->free_bytes);
    if (nvml_probe_processes(&device->nvml, &start->processes) &&
        !nvml_list_bytes(&start->processes, (unsigned)getpid()))
        atomic_store(&states[device->index].pid_was_absent, true);
}

bool meter_is_exact(const struct device *device)
{
    return atomic_load(&states[device->index].is_exact);
}

bool meter_needs_mark(const struct device *device)
{
    return import_count && states[device->index].marked_version != import_version;
}

bool meter_exactly(struct device *device, uint64_t *bytes)
{
    struct state *state = &states[device->index];
    uint64_t version = import_version;
    int64_t excess_bytes;
    if (!excess_of_entry(device, (unsigned)getpid(), &excess_bytes))
        return false;
    lock_take(&marks_lock);
    bool is_current = version == import_version;
    if (is_current && state->marked_version != version) {
        state->import_bytes = import_count ? excess_bytes - (int64_t)device_overhead(device) : 0;
        state->marked_version = version;
    }
    excess_bytes -= state->import_bytes;
    lock_give(&marks_lock);
    *bytes = (uint64_t)excess_bytes;
    return is_current && excess_bytes >= 0;
}

void meter_import_begins(void)
{
    imports_under_way++;
}

void meter_import_ends(int count_change)
{
    import_count += (uint64_t)count_change;
    import_version += count_change != 0;
    imports_under_way--;
}

/* Of several entries, ours is the one that rises and falls with a few pages that we take. */
static unsigned find_by_signature(struct device *device, const struct nvml_list *candidates)
{
    uint64_t bytes = PAGE_BYTES * (1 + hash_mix(sys_now_ns()) % SIGNATURE_SIZES);
    struct cu_allocation_properties properties = {
        .type = CU_ALLOCATION_PINNED, .location = {CU_LOCATION_DEVICE, device->ordinal}};
    struct nvml_list during, after;
    cu_address handle;
    if (OWN_CALL(DRIVER(cuMemCreate)(&handle, bytes, &properties, 0)) != CU_OK)
        return 0;
    nvml_probe_processes(&device->nvml, &during);
    OWN_CALL(DRIVER(cuMemRelease)(handle));
    nvml_probe_processes(&device->nvml, &after);
    unsigned found = 0, matches = 0;
    for (unsigned i = 0; i < candidates->count; i++) {
        const struct neighbour *entry = &candidates->items[i];
        if (nvml_list_bytes(&during, entry->pid) == entry->used_bytes + bytes &&
            nvml_list_bytes(&after, entry->pid) == entry->used_bytes)
            found = entry->pid, matches++;
    }
    return matches == 1 ? found : 0;
}

/* Our entry is one that came with our first context. If only one came, though a member made a
 * context meanwhile, it may be both of ours. */
static unsigned find_alias(struct device *device, const struct meter_start *start,
                           struct nvml_list *now)
{
    unsigned alias = 0;
    for (int tries = 0; !alias && tries < SIGNATURE_TRIES; tries++) {
        nvml_probe_processes(&device->nvml, now);
        struct nvml_list newcomers = {0};
        for (unsigned i = 0; i < now->count; i++)
            if (!nvml_list_bytes(&start->processes, now->items[i].pid))
                newcomers.items[newcomers.count++] = now->items[i];
        if (newcomers.count < 2)
            return newcomers.count &&
                           count_members(device, HOLDING | STARTING) <= start->member_count
                       ? newcomers.items[0].pid
                       : 0;
        alias = find_by_signature(device, &newcomers);
    }
    return alias;
}

/* With nobody listed and no member on the card, what is gone from it is ours if it all went just
 * now, as far as NVML can say. */
static bool excess_of_idle_card(struct device *device, const struct meter_start *start,
                                int64_t *excess_bytes)
{
    cu_handle context = start->context;
    if (count_members(device, HOLDING | STARTING) ||
        (context && DRIVER(cuCtxPushCurrent_v2)(context) != CU_OK))
        return false;
    bool known = excess_of_card(device, excess_bytes);
    if (context)
        DRIVER(cuCtxPopCurrent_v2)(&context);
    if (!known)
        return false;
    int64_t cost_bytes = *excess_bytes - (int64_t)device_overhead(device);
    uint64_t free_bytes;
    if (start->has_free && nvml_probe_free(&device->nvml, &free_bytes) &&
        cost_bytes - (int64_t)(start->free_bytes - free_bytes) >= SLACK_BYTES)
        return false;
    return cost_bytes <= LARGEST_LONE_CONTEXT;
}

static bool excess_by_difference(struct device *device, const struct meter_start *start,
                                 int64_t *excess_bytes)
{
    struct state *state = &states[device->index];
    unsigned alias = state->alias;
    uint64_t before_bytes = alias ? nvml_list_bytes(&start->processes, alias) : 0;
    if (before_bytes) /* a further context: was the entry still ours alone? */
        return (int64_t)(before_bytes - device_footprint(device) - device->ballast_bytes) <
                   SLACK_BYTES &&
               !count_members(device, STARTING) && excess_of_entry(device, alias, excess_bytes);
    if (!start->has_looked)
        FOR_CHARGES(charge, device, charge_reap(charge));
    struct nvml_list now = {0};
    if (device_overhead(device)) { /* our entry is not a new one */
        nvml_probe_processes(&device->nvml, &now);
    } else {
        state->alias = alias = find_alias(device, start, &now);
        if (alias)
            return excess_of_entry(device, alias, excess_bytes);
    }
    bool is_alone = !now.count && excess_of_idle_card(device, start, excess_bytes);
    state->had_card_alone = is_alone;
    return is_alone;
}

enum overhead_method meter_context(struct device *device, const struct meter_start *start,
                                   uint64_t *cost_bytes)
{
    struct state *state = &states[device->index];
    uint64_t earlier_bytes = device_overhead(device), bytes;
    if ((state->pid_was_absent || nvml_probe_pids_are_ours()) &&
        listed_bytes(device, (unsigned)getpid()))
        state->is_exact = true;
    if (state->is_exact) {
        if (!meter_exactly(device, &bytes))
            return OVERHEAD_UNKNOWN;
        *cost_bytes = excess(bytes, earlier_bytes);
        return OVERHEAD_NVML;
    }
    int64_t excess_bytes;
    if (!excess_by_difference(device, start, &excess_bytes))
        return OVERHEAD_UNKNOWN;
    excess_bytes -= (int64_t)earlier_bytes;
    *cost_bytes = (uint64_t)excess_bytes;
    return excess_bytes >= 0 && excess_bytes <= LARGEST_CONTEXT ? OVERHEAD_FREE_DIFFERENCE
                                                                : OVERHEAD_UNKNOWN;
}

struct meter_load meter_before_load(struct device *device)
{
    struct meter_load load = {.member_count = count_members(device, HOLDING)};
    load.device = read_free(&load.free_bytes) ? device : NULL;
    return load;
}

int64_t meter_taken_since(const struct meter_load *before)
{
    uint64_t free_bytes;
    return before->device && read_free(&free_bytes) ? (int64_t)(before->free_bytes - free_bytes)
                                                    : 0;
}

/* A neighbour with a context in the same figure leaves more unexplained than the call took. */
bool meter_after_load(const struct meter_load *before, int64_t taken_bytes, uint64_t *bytes)
{
    struct device *device = before->device;
    unsigned alias = states[device->index].alias;
    int64_t overhead_bytes = (int64_t)device_overhead(device), excess_bytes;
    if (alias) {
        if (!excess_of_entry(device, alias, &excess_bytes))
            return false;
        *bytes = (uint64_t)excess_bytes;
        bool has_newcomer = count_members(device, HOLDING | STARTING) > before->member_count;
        return excess_bytes - overhead_bytes <
               SLACK_BYTES + (taken_bytes > 0 && !has_newcomer ? taken_bytes : 0);
    }
    if (!states[device->index].had_card_alone)
        return false;
    struct nvml_list list;
    nvml_probe_processes(&device->nvml, &list);
    if (list.count || count_members(device, HOLDING | STARTING) ||
        !excess_of_card(device, &excess_bytes))
        return false;
    *bytes = (uint64_t)(overhead_bytes + taken_bytes);
    return overhead_bytes + taken_bytes >= 0 &&
           llabs(excess_bytes - overhead_bytes - taken_bytes) < SLACK_BYTES;
}
