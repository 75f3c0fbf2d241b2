#include "shim/account/overhead.h"

#include "common/sys.h"
#include "shim/account/account.h"
#include "shim/base/log.h"
#include "shim/reserve/ballast.h"

#define ASSUMED_CONTEXT (512 * MIB)
#define REFRESH_INTERVAL_NS (200 * MS_NS)
/* NCCL imports by the thousand, and NVML takes milliseconds. This is spent on them in all. */
#define IMPORT_BUDGET_NS (250 * MS_NS)

struct state {
    unsigned context_count;
    counter refreshed_ns;
};

static PER_PROCESS struct lock overhead_lock;
static PER_PROCESS struct state states[LEDGER_DEVICES];
static PER_PROCESS counter spent_on_imports_ns;
static PER_PROCESS struct table costs; /* 1 + the owner of each living context -> its bytes */

static bool is_live(uint32_t owner)
{
    return table_get_under(&costs, &overhead_lock, owner + 1).key;
}

/* Takes the lock from the caller, and gives it back. */
static void charge_and_unlock(struct device *device, uint64_t bytes, enum overhead_method method)
{
    uint64_t old_bytes = device_overhead(device);
    for (EACH_CHARGE(charge, device)) {
        atomic_store(&charge->own->overhead_bytes, bytes);
        if (method)
            atomic_store(&charge->entry->overhead_method, method);
    }
    charges_follow(device, old_bytes, bytes);
    lock_give(&overhead_lock);
    if (bytes == old_bytes)
        return;
    counter_raise(&device->peak_overhead_bytes, bytes);
    charges_raise_peaks(device);
    account_announce_footprint(device);
}

static void charge_whole(struct device *device, uint64_t bytes, enum overhead_method method)
{
    lock_take(&overhead_lock);
    charge_and_unlock(device, states[device->index].context_count ? bytes : 0, method);
}

static void refresh_now(struct device *device)
{
    uint64_t bytes;
    if (!meter_is_exact(device))
        return;
    atomic_store(&states[device->index].refreshed_ns, sys_now_ns());
    account_collect(COLLECT_ALL);
    if (meter_exactly(device, &bytes))
        charge_whole(device, bytes, OVERHEAD_NVML);
}

void overhead_refresh(struct device *device)
{
    if (meter_is_exact(device) &&
        sys_now_ns() - states[device->index].refreshed_ns >= REFRESH_INTERVAL_NS)
        refresh_now(device);
}

/* So that what is about to be taken is told from what was imported since the last reading. */
static void mark_imports(struct device *device)
{
    if (meter_needs_mark(device))
        refresh_now(device);
}

void overhead_before_context(struct meter_start *start, struct device *device, bool is_primary)
{
    *start = (struct meter_start){0};
    if (!device || process_settings.overhead_fixed ||
        (is_primary && is_live((uint32_t)device->index)))
        return;
    mark_imports(device);
    meter_before_context(device, start);
}

void overhead_context_made(const struct meter_start *start, struct device *device, uint32_t owner)
{
    if (is_live(owner))
        return;
    bool fixed = process_settings.overhead_fixed;
    uint64_t cost_bytes = 0;
    enum overhead_method method =
        fixed ? OVERHEAD_CONFIGURED : meter_context(device, start, &cost_bytes);
    if (method == OVERHEAD_UNKNOWN)
        method = OVERHEAD_ASSUMED, cost_bytes = ASSUMED_CONTEXT;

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
    static const struct meter_start unseen;
    overhead_context_made(&unseen, device, (uint32_t)device->index);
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
    refresh_now(device);
}

bool overhead_made_room(struct device *device, int result, unsigned attempt)
{
    return result == CU_OUT_OF_MEMORY && process_settings.reserve && device &&
           ballast_release_for_retry(device, ASSUMED_CONTEXT, attempt);
}

struct meter_load overhead_before_load(struct device *device)
{
    if (!device)
        return (struct meter_load){0};
    mark_imports(device);
    return meter_before_load(device);
}

void overhead_after_load(const struct meter_load *before)
{
    struct device *device = before->device;
    int64_t taken_bytes = meter_taken_since(before);
    uint64_t bytes;
    if (!taken_bytes)
        return;
    if (meter_is_exact(device)) {
        refresh_now(device);
        return;
    }
    account_collect(COLLECT_ALL);
    if (meter_after_load(before, taken_bytes, &bytes))
        charge_whole(device, bytes, OVERHEAD_UNKNOWN);
    else
        log_debug("device %d: a load cannot be told from others' use, and is assumed to be free",
                  device->ordinal);
}

static void refresh_for_import(void)
{
    if (spent_on_imports_ns > IMPORT_BUDGET_NS)
        return;
    uint64_t start_ns = sys_now_ns();
    for (int i = 0; i < device_count(); i++)
        refresh_now(&devices[i]);
    spent_on_imports_ns += sys_now_ns() - start_ns;
}

void overhead_before_import(void)
{
    refresh_for_import();
    meter_import_begins();
}

void overhead_after_import(bool is_new)
{
    meter_import_ends(is_new);
    refresh_for_import();
}

void overhead_import_ended(void)
{
    meter_import_begins();
    meter_import_ends(-1);
}
