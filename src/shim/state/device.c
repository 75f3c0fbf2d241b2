#include "shim/state/device.h"

#include "bsguard.h"
#include "common/lock.h"
#include "shim/base/log.h"
#include "shim/driver/driver.h"
#include "shim/state/process.h"

#include <string.h>

enum {
    MAX_ORDINALS = 128
};

struct device devices[LEDGER_DEVICES];

static PER_PROCESS atomic_int complete_count;
static PER_PROCESS _Atomic(struct device *) by_ordinal[MAX_ORDINALS];
static PER_PROCESS struct lock devices_lock;

/* Written under the lock; 0 is none. The last of each is for every device. A forked child keeps
 * them, as it does fault rules. */
static counter ceiling_bytes[CEILING_COUNT][MAX_ORDINALS + 1];

int device_count(void)
{
    return atomic_load(&complete_count);
}

static void join_ledgers(struct device *device)
{
    device->charge_count = process_ledgers.count;
    for (unsigned i = 0; i < device->charge_count; i++) {
        struct charge *charge = &device->charges[i];
        struct ledger_file *file = &process_ledgers.files[i];
        charge->index = ledger_device_index(file->ledger, &device->uuid, device->total_bytes);
        if (charge->index < 0)
            process_fail("%s '%s' already counts %d devices, which is the most; use another for %s",
                         place_kind_name(file->place.kind), file->place.name, LEDGER_DEVICES,
                         uuid_text(&device->uuid).text);
        charge->file = file;
        charge->is_group = file->place.kind == PLACE_GROUP;
        charge->ledger = file->ledger;
        charge->entry = &file->ledger->devices[charge->index];
        charge->cells = file->ledger->cells[charge->index];
        charge->own = &charge->cells[file->slot];
    }
}

static uint64_t lowest_limit(const struct device *device, unsigned file, int ordinal)
{
    uint64_t lowest = LIMIT_NONE;
    for (unsigned i = 0; i < process_scopes.count; i++) {
        struct limit limit;
        struct error ignored; /* it was checked when it was read */
        struct span text = process_scopes.items[i].limit;
        if (process_ledgers.file_of_scope[i] != file || !text.length ||
            limit_parse(text, &limit, &ignored))
            continue;
        lowest = lesser(lowest, limit_for(&limit, ordinal, &device->uuid, device->total_bytes));
    }
    return lowest;
}

static void apply_limits(struct device *device, int ordinal)
{
    for (unsigned i = 0; i < device->charge_count; i++) {
        struct charge *charge = &device->charges[i];
        uint64_t bytes = lowest_limit(device, i, ordinal);
        atomic_store(&charge->job_limit_bytes, bytes);
        atomic_store(&charge->card_bytes, device->total_bytes);
        /* NVML's figure is larger than CUDA's, and a simulated card's may have changed. */
        if (device->ordinal >= 0 && device->total_bytes)
            atomic_store(&charge->entry->total_bytes, device->total_bytes);
        if (bytes == LIMIT_NONE || device->ordinal < 0)
            continue;
        atomic_store(&charge->own->limit_bytes, bytes);
        for (uint64_t old = atomic_load(&charge->entry->limit_bytes); !old || old > bytes;)
            if (atomic_compare_exchange_weak(&charge->entry->limit_bytes, &old, bytes))
                break;
    }
}

static uint64_t ceiling_of(const struct device *device, enum ceiling ceiling)
{
    const counter *bytes = ceiling_bytes[ceiling];
    uint64_t own_bytes = device->ordinal >= 0 ? atomic_load(&bytes[device->ordinal]) : 0;
    return lesser(own_bytes ?: LIMIT_NONE, atomic_load(&bytes[MAX_ORDINALS]) ?: LIMIT_NONE);
}

/* Under the lock. */
static void update_own_limit(struct device *device)
{
    atomic_store(&device->own_limit_bytes, lesser(ceiling_of(device, CEILING_LASTING),
                                                  ceiling_of(device, CEILING_TEMPORARY)));
}

static struct device *find_or_add(const struct uuid *uuid, int ordinal, bool is_certain,
                                  uint64_t total_bytes)
{
    lock_take(&devices_lock);
    int count = device_count(), index = 0;
    while (index < count && !uuid_equals(&devices[index].uuid, uuid))
        index++;
    if (index == LEDGER_DEVICES)
        process_fail("this process uses more than %d devices; narrow CUDA_VISIBLE_DEVICES",
                     LEDGER_DEVICES);

    struct device *device = &devices[index];
    if (index == count) {
        *device = (struct device){.index = index,
                                  .ordinal = -1,
                                  .uuid = *uuid,
                                  .total_bytes = total_bytes,
                                  .nvml.uuid = &device->uuid};
        join_ledgers(device);
    }
    if (device->ordinal < 0 && (is_certain || index == count)) {
        device->ordinal = is_certain ? ordinal : -1;
        device->total_bytes = total_bytes;
        apply_limits(device, ordinal);
        update_own_limit(device);
    }
    if (index == count)
        atomic_store(&complete_count, count + 1);
    lock_give(&devices_lock);
    return device;
}

/* The second form names a MIG instance, and not its parent. */
static void read_uuid(struct uuid *uuid, int ordinal)
{
    if (DRIVER(cuDeviceGetUuid_v2)(uuid, ordinal) != CU_OK &&
        DRIVER(cuDeviceGetUuid)(uuid, ordinal) != CU_OK)
        *uuid = (struct uuid){.bytes[15] = (unsigned char)ordinal};
}

struct device *device_for_ordinal(int ordinal)
{
    if (ordinal < 0 || ordinal >= MAX_ORDINALS)
        return NULL;
    struct device *device = atomic_load(&by_ordinal[ordinal]);
    if (device || !process_is_attached())
        return device;

    size_t total_bytes = SIZE_MAX_BYTES;
    if (driver_has(FN_cuDeviceTotalMem_v2) &&
        DRIVER(cuDeviceTotalMem_v2)(&total_bytes, ordinal) != CU_OK)
        return NULL;
    struct uuid uuid;
    read_uuid(&uuid, ordinal);
    device = find_or_add(&uuid, ordinal, true, total_bytes);
    int is_integrated = 0;
    DRIVER(cuDeviceGetAttribute)(&is_integrated, CU_DEVICE_INTEGRATED, ordinal);
    device->is_unified = is_integrated;
    atomic_store(&by_ordinal[ordinal], device);
    return device;
}

struct device *device_at(const struct cu_location *location)
{
    static PER_PROCESS atomic_int last_unknown;
    if (location->type == CU_LOCATION_DEVICE)
        return device_for_ordinal(location->id);
    if (location->type == CU_LOCATION_LOCALITY_DOMAIN)
        return device_for_ordinal(*(const unsigned char *)&location->id);
    if ((unsigned)location->type > CU_LOCATION_LAST_ON_HOST &&
        atomic_exchange(&last_unknown, location->type) != location->type)
        log_warn("memory was asked for at location type %d, which this bsguard does not know, so "
                 "it is not counted; upgrade bsguard",
                 location->type);
    return NULL;
}

struct device *device_for_uuid(const struct uuid *uuid, int likely_ordinal, uint64_t total_bytes)
{
    return find_or_add(uuid, likely_ordinal, false, total_bytes);
}

void device_check_limit_names(void)
{
    const struct limit *limit = &process_settings.limit;
    int count = 0;
    if (!limit->entry_count || DRIVER(cuDeviceGetCount)(&count) != CU_OK)
        return;
    for (unsigned i = 0; i < limit->entry_count; i++) {
        bool found = false;
        for (int ordinal = 0; ordinal < count && !found; ordinal++) {
            struct uuid uuid;
            read_uuid(&uuid, ordinal);
            found = limit_entry_names(&limit->entries[i], ordinal, &uuid);
        }
        if (!found)
            log_warn("BSGUARD_LIMIT=%.*s: entry %u names no device that this program can see",
                     SPAN_ARGS(process_settings.text[SETTING_LIMIT]), i + 1);
    }
}

uint64_t device_lasting_limit(const struct device *device)
{
    uint64_t lowest = ceiling_of(device, CEILING_LASTING);
    for (EACH_CHARGE(charge, device))
        lowest = lesser(lowest, charge_limit(charge));
    return lowest;
}

uint64_t device_limit(const struct device *device)
{
    return lesser(atomic_load(&device->own_limit_bytes), device_lasting_limit(device));
}

bool device_set_ceiling(enum ceiling ceiling, int ordinal, uint64_t limit_bytes)
{
    if (ordinal != BSGUARD_EVERY_DEVICE && (ordinal < 0 || ordinal >= MAX_ORDINALS))
        return false;
    lock_take(&devices_lock);
    ceiling_bytes[ceiling][ordinal == BSGUARD_EVERY_DEVICE ? MAX_ORDINALS : ordinal] = limit_bytes;
    for (int i = 0; i < device_count(); i++)
        update_own_limit(&devices[i]);
    lock_give(&devices_lock);
    return true;
}
