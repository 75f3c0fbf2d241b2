#include "shim/hooks/late_frees.h"

#include "shim/context.h"
#include "shim/process.h"

/* Both are keyed by the event that follows the free. */
static PER_PROCESS struct table waiting;   /* the record, with the event's context as its owner */
static PER_PROCESS struct table addresses; /* the address that was the record's key */
static PER_PROCESS struct lock late_lock;
static PER_PROCESS counter waiting_count;

static bool remember(const struct entry *record, cu_handle event, uint32_t owner)
{
    struct entry keyed = *record;
    keyed.key = (uintptr_t)event;
    keyed.owner = owner;
    lock_take(&late_lock);
    bool kept = table_put(&addresses, (struct entry){.key = keyed.key, .value = record->key}) &&
                table_put(&waiting, keyed);
    atomic_fetch_add(&waiting_count, kept);
    lock_give(&late_lock);
    return kept;
}

void late_frees_add(const struct entry *record, cu_handle stream)
{
    late_frees_collect();
    cu_handle event = NULL;
    uint32_t owner = context_current()->owner;
    int mode = driver_relax_capture();
    if (DRIVER(cuEventCreate)(&event, CU_EVENT_NO_TIMING) != CU_OK) {
        addresses_release(record);
    } else if (DRIVER(cuEventRecord)(event, stream) != CU_OK || !remember(record, event, owner)) {
        DRIVER(cuEventDestroy_v2)(event);
        addresses_release(record);
    }
    driver_restore_capture(mode);
}

static void release(const struct entry *keyed)
{
    struct entry record = *keyed, address = {0};
    lock_take(&late_lock);
    table_take(&addresses, keyed->key, &address);
    lock_give(&late_lock);
    atomic_fetch_sub(&waiting_count, 1);
    record.key = address.value;
    addresses_release(&record);
}

static bool has_happened(const struct entry *keyed, uint64_t unused)
{
    (void)unused;
    return DRIVER(cuEventQuery)((cu_handle)keyed->key) != CU_NOT_READY;
}

static void release_with_event(const struct entry *keyed)
{
    release(keyed);
    DRIVER(cuEventDestroy_v2)((cu_handle)keyed->key);
}

void late_frees_collect(void)
{
    if (!atomic_load(&waiting_count))
        return;
    int mode = driver_relax_capture();
    table_drain(&waiting, &late_lock, has_happened, 0, release_with_event);
    driver_restore_capture(mode);
}

void late_frees_release_owner(uint32_t owner)
{
    table_drain(&waiting, &late_lock, table_is_owned_by, owner, release);
}
