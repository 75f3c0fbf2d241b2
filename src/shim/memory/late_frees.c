#include "shim/memory/late_frees.h"

#include "shim/account/context.h"

/* Both are keyed by the event that follows the free. */
static PER_PROCESS struct table waiting;   /* the record, with the event's context as its owner */
static PER_PROCESS struct table addresses; /* the address that was the record's key */
static PER_PROCESS struct lock late_lock;
static PER_PROCESS counter waiting_count;

/* In an entry of `addresses`, as the kind: a thread is asking the driver about the event. */
enum {
    IN_QUESTION = 1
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

static void release(const struct entry *keyed)
{
    struct entry record = *keyed, address = {0};
    table_take_under(&addresses, &late_lock, keyed->key, &address);
    atomic_fetch_sub(&waiting_count, 1);
    record.key = address.value;
    addresses_release(&record);
}

/* The next event that no other thread is asking about, which is then ours to ask about, or 0. */
static uint64_t claim_next(size_t *position)
{
    lock_take(&late_lock);
    struct entry *entry;
    while ((entry = table_next(&addresses, position)) && entry->kind == IN_QUESTION)
        continue;
    uint64_t event = entry ? entry->key : 0;
    if (entry)
        entry->kind = IN_QUESTION;
    lock_give(&late_lock);
    return event;
}

/* Returns whether the free has happened. The end of its context may have released it meanwhile. */
static bool collect(uint64_t event)
{
    bool has_happened = DRIVER(cuEventQuery)((cu_handle)event) != CU_NOT_READY;
    struct entry keyed, *address;
    lock_take(&late_lock);
    has_happened = has_happened && table_take(&waiting, event, &keyed);
    if (!has_happened && (address = table_find(&addresses, event)))
        address->kind = 0;
    lock_give(&late_lock);
    if (has_happened) {
        release(&keyed);
        DRIVER(cuEventDestroy_v2)((cu_handle)event);
    }
    return has_happened;
}

void late_frees_collect(void)
{
    if (!atomic_load(&waiting_count))
        return;
    struct own_calls own = driver_begin_own_calls();
    size_t position = 0;
    for (uint64_t event; (event = claim_next(&position));)
        position -= collect(event); /* a later entry may have moved into its place */
    driver_end_own_calls(own);
}

void late_frees_release_owner(uint32_t owner)
{
    table_drain(&waiting, &late_lock, table_is_owned_by, owner, release);
}
