#include "shim/memory/late_frees.h"

#include "common/sys.h"
#include "shim/account/context.h"

/* Both are keyed by the event that follows the free. */
static PER_PROCESS struct table waiting;   /* the record, with the event's context as its owner */
static PER_PROCESS struct table addresses; /* the address that was the record's key */
static PER_PROCESS struct lock late_lock;
static PER_PROCESS counter waiting_count, refunding_count;

/* The kind of an entry of `addresses` counts the threads that are asking the driver about its
 * event. */
enum {
    REFUNDED = 1, /* as its owner */
    REFUND_TRIES = 1000,
};

static bool remember(const struct entry *record, cu_handle event, uint32_t owner)
{
    struct entry keyed = *record;
    keyed.key = (uintptr_t)event;
    keyed.owner = owner;
    lock_take(&late_lock);
    bool kept = table_make_room(&waiting, 1) &&
                table_put(&addresses, (struct entry){.key = keyed.key, .value = record->key}) &&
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
    struct own_calls own = driver_begin_own_calls();
    if (DRIVER(cuEventCreate)(&event, CU_EVENT_NO_TIMING) != CU_OK) {
        addresses_release(record);
    } else if (DRIVER(cuEventRecord)(event, stream) != CU_OK || !remember(record, event, owner)) {
        DRIVER(cuEventDestroy_v2)(event);
        addresses_release(record);
    }
    driver_end_own_calls(own);
}

static void refund(struct entry record, uint64_t address)
{
    record.key = address;
    addresses_release(&record);
    atomic_fetch_sub(&waiting_count, 1);
}

/* The next event whose free is not refunded yet, or 0. It lives until `collect` has been called. */
static uint64_t hold_next(size_t *position)
{
    lock_take(&late_lock);
    struct entry *entry;
    while ((entry = table_next(&addresses, position)) && entry->owner == REFUNDED)
        continue;
    uint64_t event = entry ? entry->key : 0;
    if (entry)
        entry->kind++;
    lock_give(&late_lock);
    return event;
}

/* Of the threads that ask at once, the first to learn of the free refunds it, and the last destroys
 * the event. Returns whether this was the last. The end of the context may have done both. */
static bool collect(uint64_t event)
{
    bool has_happened = DRIVER(cuEventQuery)((cu_handle)event) != CU_NOT_READY;
    struct entry keyed;
    lock_take(&late_lock);
    struct entry *held = table_find(&addresses, event);
    if (!held || !held->kind) {
        lock_give(&late_lock);
        return false;
    }
    uint64_t address = held->value;
    bool is_first = has_happened && table_take(&waiting, event, &keyed);
    if (is_first) {
        held->owner = REFUNDED;
        atomic_fetch_add(&refunding_count, 1);
    }
    bool is_last = !--held->kind && held->owner == REFUNDED;
    if (is_last)
        table_remove(&addresses, held);
    lock_give(&late_lock);
    if (is_first) {
        refund(keyed, address);
        atomic_fetch_sub(&refunding_count, 1);
    }
    if (is_last)
        DRIVER(cuEventDestroy_v2)((cu_handle)event);
    return is_last;
}

void late_frees_collect(void)
{
    if (!atomic_load(&waiting_count))
        return;
    struct own_calls own = driver_begin_own_calls();
    size_t position = 0;
    for (uint64_t event; (event = hold_next(&position));)
        position -= collect(event); /* a later entry may have moved into its place */
    driver_end_own_calls(own);
}

void late_frees_await_refunds(void)
{
    for (unsigned tries = 0; tries < REFUND_TRIES && atomic_load(&refunding_count); tries++)
        sys_sleep(MS_NS / 20);
}

static void release(const struct entry *keyed)
{
    struct entry address = {0};
    table_take_under(&addresses, &late_lock, keyed->key, &address);
    refund(*keyed, address.value);
}

void late_frees_release_owner(uint32_t owner)
{
    table_drain(&waiting, &late_lock, table_is_owned_by, owner, release);
}
