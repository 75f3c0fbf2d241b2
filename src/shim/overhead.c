#include "shim/overhead.h"

#include "common/lock.h"
#include "common/sys.h"
#include "shim/account.h"
#include "shim/context.h"
#include "shim/nvml_probe.h"
#include "shim/process.h"
#include "shim/share/ballast.h"
#include "shim/table.h"

/* A difference in free memory beyond these is a neighbour's doing, not ours. */
#define LARGEST_CONTEXT (1536 * MIB)
#define LARGEST_LOAD (2 * GIB)
#define ASSUMED_CONTEXT (512 * MIB)
#define REFRESH_INTERVAL_NS (200 * MS_NS)

struct state {
    unsigned context_count;
    atomic_bool pid_was_absent; /* from NVML's list, before our first context */
    atomic_bool nvml_knows_us;  /* the list has a process that is certainly this one */
    counter refreshed_ns;
};

/* Never held across a call into the driver or NVML. */
static PER_PROCESS struct lock overhead_lock;
static PER_PROCESS struct state states[LEDGER_DEVICES];
static PER_PROCESS struct table costs; /* 1 + the owner of each living context -> its bytes */

static bool is_live(uint32_t owner)
{
    lock_take(&overhead_lock);
    bool live = table_find(&costs, owner + 1);
    lock_give(&overhead_lock);
    return live;
}

/* Takes the lock from the caller, and gives it back. */
static void charge_and_unlock(struct device *device, uint64_t bytes, enum overhead_method method)
{
    uint64_t old_bytes = device_overhead(device);
    for (unsigned i = 0; i < device->share_count; i++) {
        atomic_store(&device->shares[i].own->overhead_bytes, bytes);
        if (method)
            atomic_store(&device->shares[i].entry->overhead_method, method);
    }
    shares_follow(device, old_bytes, bytes);
    lock_give(&overhead_lock);
    if (bytes == old_bytes)
        return;
    counter_raise(&device->peak_overhead_bytes, bytes);
    shares_raise_peaks(device);
    account_announce_footprint(device);
}

/* Needs the device's context to be current. */
static bool read_free_by_driver(uint64_t *free_bytes)
{
    size_t free = 0, total = 0;
    int mode = driver_relax_capture();
    bool known = DRIVER(cuMemGetInfo_v2)(&free, &total) == CU_OK;
    driver_restore_capture(mode);
    *free_bytes = free;
    return known;
}

/* What NVML counts for this process, less what we have charged as allocations. It cannot be told
 * while a call is in flight, or while memory is live that the two of us count differently. */
static bool measure_by_nvml(struct device *device, uint64_t *bytes)
{
    struct state *state = &states[device->index];
    const struct ledger_cell *own = device->shares[0].own;
    uint64_t held_bytes = own->held_bytes, ballast_bytes = device->ballast_bytes, used_bytes;
    uint64_t granted = account_counts.allocations, overhead_bytes = device_overhead(device);
    if (held_bytes != own->settled_bytes || device->uncharged_count ||
        !nvml_probe_own_use(device, &used_bytes) ||
        !(state->pid_was_absent || nvml_probe_pids_are_ours()))
        return false;
    atomic_store(&state->nvml_knows_us, true);
    uint64_t allocated_bytes = held_bytes - overhead_bytes + ballast_bytes;
    *bytes = used_bytes - allocated_bytes;
    return used_bytes >= allocated_bytes && held_bytes == own->held_bytes &&
           ballast_bytes == device->ballast_bytes && granted == account_counts.allocations;
}

void overhead_refresh(struct device *device, enum overhead_urgency urgency)
{
    struct state *state = &states[device->index];
    if (!atomic_load(&state->nvml_knows_us))
        return;
    uint64_t now_ns = sys_now_ns(), bytes;
    if (urgency == OVERHEAD_IF_DUE && now_ns - state->refreshed_ns < REFRESH_INTERVAL_NS)
        return;
    atomic_store(&state->refreshed_ns, now_ns);
    account_collect(false);
    if (measure_by_nvml(device, &bytes)) {
        lock_take(&overhead_lock);
        charge_and_unlock(device, state->context_count ? bytes : 0, OVERHEAD_NVML);
    }
}

struct overhead_probe overhead_before_context(struct device *device, bool is_primary)
{
    struct overhead_probe probe = {0};
    if (!device || process_settings.overhead_fixed ||
        (is_primary && is_live((uint32_t)device->index)))
        return probe;
    uint64_t used_bytes;
    probe.device = device;
    probe.has_free = nvml_probe_free(device, &probe.free_bytes);
    if (probe.has_free && !nvml_probe_own_use(device, &used_bytes))
        atomic_store(&states[device->index].pid_was_absent, true);
    return probe;
}

/* With no earlier figure to compare: on a card that is almost empty, all that is gone is ours. */
static bool measure_on_idle_card(const struct device *device, cu_handle context, uint64_t *bytes)
{
    uint64_t free_bytes;
    if (context && DRIVER(cuCtxPushCurrent_v2)(context) != CU_OK)
        return false;
    bool known = read_free_by_driver(&free_bytes);
    if (context)
        DRIVER(cuCtxPopCurrent_v2)(&context);
    *bytes = device->total_bytes - free_bytes - device_footprint(device) - device->ballast_bytes;
    return known && *bytes <= LARGEST_CONTEXT;
}

/* What one new context costs, by the best method that works here. */
static enum overhead_method measure_context(const struct overhead_probe *before,
                                            struct device *device, uint64_t *bytes)
{
    uint64_t free_bytes;
    if (measure_by_nvml(device, bytes)) {
        uint64_t earlier_bytes = device_overhead(device);
        *bytes = *bytes > earlier_bytes ? *bytes - earlier_bytes : 0;
        return OVERHEAD_NVML;
    }
    if (before->has_free && nvml_probe_free(device, &free_bytes)) {
        *bytes = before->free_bytes - free_bytes;
        if (*bytes <= LARGEST_CONTEXT)
            return OVERHEAD_FREE_DIFFERENCE;
    }
    if (measure_on_idle_card(device, before->context, bytes))
        return OVERHEAD_FREE_DIFFERENCE;
    *bytes = ASSUMED_CONTEXT;
    return OVERHEAD_ASSUMED;
}

void overhead_context_made(const struct overhead_probe *before, struct device *device,
                           uint32_t owner)
{
    if (is_live(owner))
        return;
    bool fixed = process_settings.overhead_fixed;
    uint64_t cost_bytes = 0;
    enum overhead_method method =
        fixed ? OVERHEAD_CONFIGURED : measure_context(before, device, &cost_bytes);

    lock_take(&overhead_lock);
    if (table_find(&costs, owner + 1) ||
        !table_put(&costs, (struct entry){.key = owner + 1, .value = cost_bytes})) {
        lock_give(&overhead_lock);
        return;
    }
    states[device->index].context_count++;
    charge_and_unlock(
        device, fixed ? process_settings.overhead_bytes : device_overhead(device) + cost_bytes,
        method);
    if (process_settings.reserve)
        ballast_start(device);
}

void overhead_context_seen(struct device *device)
{
    overhead_context_made(&(struct overhead_probe){0}, device, (uint32_t)device->index);
}

void overhead_context_ended(struct device *device, uint32_t owner)
{
    struct entry cost;
    lock_take(&overhead_lock);
    uint64_t bytes = device_overhead(device);
    if (table_take(&costs, owner + 1, &cost))
        bytes =
            !--states[device->index].context_count || cost.value > bytes ? 0 : bytes - cost.value;
    charge_and_unlock(device, bytes, OVERHEAD_UNKNOWN);
    overhead_refresh(device, OVERHEAD_NOW);
}

bool overhead_made_room(struct device *device, int result, unsigned attempt)
{
    return result == CU_OUT_OF_MEMORY && process_settings.reserve && device &&
           ballast_release_for_retry(device, ASSUMED_CONTEXT, attempt);
}

struct overhead_probe overhead_before_load(void)
{
    struct overhead_probe probe = {0};
    if (process_settings.overhead_fixed || !(probe.device = context_current()->device))
        return probe;
    probe.footprint_bytes = device_footprint(probe.device) + probe.device->ballast_bytes;
    probe.has_free = read_free_by_driver(&probe.free_bytes);
    return probe;
}

void overhead_after_load(const struct overhead_probe *before)
{
    struct device *device = before->device;
    uint64_t free_bytes;
    if (!before->has_free || !read_free_by_driver(&free_bytes) || free_bytes == before->free_bytes)
        return;
    if (atomic_load(&states[device->index].nvml_knows_us)) {
        overhead_refresh(device, OVERHEAD_NOW);
        return;
    }
    lock_take(&overhead_lock);
    uint64_t bytes = device_overhead(device);
    int64_t growth = (int64_t)(before->free_bytes - free_bytes);
    if (device_footprint(device) + device->ballast_bytes == before->footprint_bytes &&
        growth <= (int64_t)LARGEST_LOAD && -growth <= (int64_t)bytes)
        bytes += (uint64_t)growth;
    charge_and_unlock(device, bytes, OVERHEAD_UNKNOWN);
}
