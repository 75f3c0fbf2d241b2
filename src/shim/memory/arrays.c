#include "shim/memory/arrays.h"

#include "shim/memory/handles.h"

static PER_PROCESS struct lock arrays_lock;
static PER_PROCESS struct table arrays;

void arrays_release(const struct entry *record)
{
    if (record->value)
        account_release(&devices[record->device], SPACE_ARRAY, record->key, record->value,
                        round_to_pages(record->value));
    else
        handles_release_array((cu_handle)record->key);
}

/* A handle that the driver gives out again belonged to a context that has just ended. */
bool arrays_put(struct entry record)
{
    struct entry stale;
    lock_take(&arrays_lock);
    bool was_known = table_take(&arrays, record.key, &stale);
    bool kept = table_put(&arrays, record);
    lock_give(&arrays_lock);
    if (was_known)
        arrays_release(&stale);
    return kept;
}

bool arrays_take(cu_handle array, struct entry *record)
{
    return table_take_under(&arrays, &arrays_lock, (uintptr_t)array, record);
}

void arrays_release_owner(uint32_t owner)
{
    table_drain(&arrays, &arrays_lock, table_is_owned_by, owner, arrays_release);
}
