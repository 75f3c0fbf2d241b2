#include "shim/hooks/handles.h"

#include "common/sys.h"
#include "shim/process.h"
#include "shim/table.h"

/* A handle's value can be reused while its memory is still mapped, so each block of memory has a
 * number of its own. In every table but `blocks`, an entry's owner is that number. */
static PER_PROCESS struct {
    struct lock lock;
    uint32_t last_number;
    struct table blocks;   /* number -> bytes; the owner counts what refers to it */
    struct table handles;  /* handle -> its references */
    struct table mappings; /* address -> length */
    struct table exports;  /* 1 + descriptor -> its inode */
    struct table pins; /* a hash of array and handle -> the array into which the block is mapped */
    counter export_count;
} book;

/* A block of another process, which is only counted so that overhead is not measured meanwhile. */
enum {
    BLOCK_IMPORTED = 1
};

static void refer(struct table *table, uint64_t key, uint64_t value, uint32_t number)
{
    struct entry *block = table_find(&book.blocks, number);
    if (block && table_put(table, (struct entry){.key = key, .value = value, .owner = number}))
        block->owner++;
}

/* Drops one reference, given as the entry that stood for it. Called with the lock not held. */
static void let_go(const struct entry *reference)
{
    lock_take(&book.lock);
    struct entry *block = table_find(&book.blocks, reference->owner), ended = {0};
    if (block && !--block->owner)
        table_take(&book.blocks, reference->owner, &ended);
    lock_give(&book.lock);
    if (ended.kind == BLOCK_IMPORTED)
        for (int i = 0; i < ended.device; i++)
            atomic_fetch_sub(&devices[i].uncharged_count, 1);
    else if (ended.key)
        account_release(&devices[ended.device], SPACE_HANDLE, ended.key, ended.value,
                        round_to_pages(ended.value));
}

/* Called with the lock held. All of a handle's references together hold its block once. */
static void add_handle(cu_address handle, uint32_t number)
{
    struct entry *known = table_find(&book.handles, handle);
    if (known)
        known->value++;
    else if (handle)
        refer(&book.handles, handle, 1, number);
}

static uint32_t add_block(cu_address handle, struct entry block)
{
    lock_take(&book.lock);
    uint32_t number = 0;
    if (table_make_room(&book.handles, 1) && table_make_room(&book.blocks, 1)) {
        do
            number = ++book.last_number;
        while (!number || table_find(&book.blocks, number));
        block.key = number;
        table_put(&book.blocks, block);
        add_handle(handle, number);
    }
    lock_give(&book.lock);
    return number;
}

cu_result hook_cuMemCreate(cu_address *handle, size_t bytes,
                           const struct cu_allocation_properties *properties,
                           unsigned long long flags)
{
    /* The properties name the device: no context need be current. */
    struct device *device = NULL;
    if (handle && bytes && properties && properties->location.type == CU_LOCATION_DEVICE)
        device = device_for_ordinal(properties->location.id);
    if (!device)
        return NEXT(cuMemCreate)(handle, bytes, properties, flags);

    struct request request;
    if (account_begin(&request, "cuMemCreate", device, bytes))
        return CU_OUT_OF_MEMORY;
    if (!account_reserve(&request, round_to_pages(bytes)))
        return account_refuse(&request);
    cu_result result = ACCOUNT_CALL(&request, NEXT(cuMemCreate)(handle, bytes, properties, flags));
    if (result)
        return result;
    uint32_t number =
        add_block(*handle, (struct entry){.value = bytes, .device = (uint16_t)device->index});
    if (!number) {
        NEXT(cuMemRelease)(*handle);
        return account_abandon(&request);
    }
    account_grant(&request, SPACE_HANDLE, number, round_to_pages(bytes));
    return CU_OK;
}

/* Takes one reference from a handle. Returns whether it was the last, and then its entry. */
static bool take_handle(cu_address handle, struct entry *taken)
{
    lock_take(&book.lock);
    struct entry *known = table_find(&book.handles, handle);
    *taken = known ? *known : (struct entry){0};
    bool last = known && !--known->value;
    if (last)
        table_remove(&book.handles, known);
    lock_give(&book.lock);
    return last;
}

cu_result hook_cuMemRelease(cu_address handle)
{
    struct entry taken;
    bool last = take_handle(handle, &taken);
    cu_result result = NEXT(cuMemRelease)(handle);
    if (result != CU_OK && taken.key) {
        lock_take(&book.lock);
        add_handle(handle, taken.owner);
        lock_give(&book.lock);
    }
    if (last)
        let_go(&taken);
    handles_collect();
    return taken.key ? result : account_unknown_free("cuMemRelease", handle, result);
}

/* Makes `table`'s `key` refer to the block behind a handle, if that is one of ours. */
static void refer_through(cu_address handle, struct table *table, uint64_t key, uint64_t value)
{
    struct entry stale = {0};
    lock_take(&book.lock);
    const struct entry *known = table_find(&book.handles, handle);
    table_take(table, key, &stale);
    if (known)
        refer(table, key, value, known->owner);
    atomic_store(&book.export_count, book.exports.count);
    lock_give(&book.lock);
    if (stale.key)
        let_go(&stale);
}

cu_result hook_cuMemMap(cu_address address, size_t bytes, size_t offset, cu_address handle,
                        unsigned long long flags)
{
    cu_result result = NEXT(cuMemMap)(address, bytes, offset, handle, flags);
    if (result == CU_OK)
        refer_through(handle, &book.mappings, address, bytes);
    return result;
}

/* Called with the lock held. Mappings usually abut, and then no search is needed. */
static struct entry *first_mapping_in(cu_address start, cu_address end)
{
    struct entry *first = table_find(&book.mappings, start), *entry;
    for (size_t position = 0;
         (!first || first->key != start) && (entry = table_next(&book.mappings, &position));)
        if (entry->key + entry->value > start && entry->key < end &&
            (!first || entry->key < first->key))
            first = entry;
    return first;
}

/* One call may cover several mappings. They are taken first: the range can be mapped again. */
cu_result hook_cuMemUnmap(cu_address address, size_t bytes)
{
    struct table taken = {0};
    struct entry *mapping;
    cu_address end = address + bytes;
    lock_take(&book.lock);
    for (cu_address at = address;
         at < end && (mapping = first_mapping_in(at, end)) && table_put(&taken, *mapping);) {
        at = mapping->key + mapping->value;
        table_remove(&book.mappings, mapping);
    }
    lock_give(&book.lock);

    cu_result result = NEXT(cuMemUnmap)(address, bytes);
    for (size_t position = 0; (mapping = table_next(&taken, &position));) {
        if (result == CU_OK) {
            let_go(mapping);
        } else {
            lock_take(&book.lock);
            table_put(&book.mappings, *mapping);
            lock_give(&book.lock);
        }
    }
    table_clear(&taken);
    return result;
}

cu_result hook_cuMemRetainAllocationHandle(cu_address *handle, void *address)
{
    cu_result result = NEXT(cuMemRetainAllocationHandle)(handle, address);
    if (result != CU_OK)
        return result;
    lock_take(&book.lock);
    const struct entry *mapping = first_mapping_in((uintptr_t)address, (uintptr_t)address + 1);
    if (mapping)
        add_handle(*handle, mapping->owner);
    lock_give(&book.lock);
    return CU_OK;
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return sys_fstat(fd, &status) == 0 ? status.st_ino ^ status.st_dev << 40 : 0;
}

cu_result hook_cuMemExportToShareableHandle(void *shareable, cu_address handle, int type,
                                            unsigned long long flags)
{
    handles_collect();
    cu_result result = NEXT(cuMemExportToShareableHandle)(shareable, handle, type, flags);
    if (result == CU_OK && type == CU_SHARE_BY_DESCRIPTOR) {
        int fd = *(int *)shareable;
        refer_through(handle, &book.exports, (uint64_t)fd + 1, inode_of(fd));
    }
    return result;
}

static bool is_closed(const struct entry *export, uint64_t unused)
{
    (void)unused;
    uint64_t inode = inode_of((int)(export->key - 1));
    return !inode || inode != export->value;
}

void handles_collect(void)
{
    if (!atomic_load(&book.export_count))
        return;
    table_drain(&book.exports, &book.lock, is_closed, 0, let_go);
    lock_take(&book.lock);
    atomic_store(&book.export_count, book.exports.count);
    lock_give(&book.lock);
}

cu_result hook_cuMemImportFromShareableHandle(cu_address *handle, void *shareable, int type)
{
    handles_collect();
    cu_result result = NEXT(cuMemImportFromShareableHandle)(handle, shareable, type);
    if (result != CU_OK)
        return result;
    lock_take(&book.lock);
    const struct entry *own =
        type != CU_SHARE_BY_DESCRIPTOR ? NULL : table_find(&book.exports, (uintptr_t)shareable + 1);
    own = own ? own : table_find(&book.handles, *handle);
    if (own)
        add_handle(*handle, own->owner);
    lock_give(&book.lock);

    int count = device_count();
    if (!own &&
        add_block(*handle, (struct entry){.kind = BLOCK_IMPORTED, .device = (uint16_t)count}))
        for (int i = 0; i < count; i++)
            atomic_fetch_add(&devices[i].uncharged_count, 1);
    return CU_OK;
}

/* A sparse array is unmapped region by region, which is not followed: a block stays charged until
 * its array is destroyed. */
static cu_result pin_to_arrays(cu_result result, const struct cu_array_mapping *mappings,
                               unsigned count)
{
    for (unsigned i = 0; result == CU_OK && i < count; i++) {
        uint64_t array = (uintptr_t)mappings[i].array;
        if (mappings[i].operation == CU_ARRAY_MAP)
            refer_through(mappings[i].handle, &book.pins,
                          (array * UINT64_C(0x9e3779b97f4a7c15) ^ mappings[i].handle) | 1ULL << 63,
                          array);
    }
    return result;
}

cu_result hook_cuMemMapArrayAsync(struct cu_array_mapping *mappings, unsigned count,
                                  cu_handle stream)
{
    return pin_to_arrays(NEXT(cuMemMapArrayAsync)(mappings, count, stream), mappings, count);
}

cu_result hook_cuMemMapArrayAsync_ptsz(struct cu_array_mapping *mappings, unsigned count,
                                       cu_handle stream)
{
    return pin_to_arrays(NEXT(cuMemMapArrayAsync_ptsz)(mappings, count, stream), mappings, count);
}

static bool is_pinned_to(const struct entry *pin, uint64_t array)
{
    return pin->value == array;
}

void handles_release_array(cu_handle array)
{
    table_drain(&book.pins, &book.lock, is_pinned_to, (uintptr_t)array, let_go);
}
