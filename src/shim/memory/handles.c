#include "shim/memory/handles.h"

#include "shim/account/overhead.h"
#include "shim/memory/exported.h"
#include "shim/memory/mappings.h"

/* A handle's value can be reused while its memory is still mapped, so each block of memory has a
 * number of its own. An entry that refers to a block has that number as its owner. */
static PER_PROCESS struct {
    struct lock lock;
    uint32_t last_number;
    struct table blocks;      /* number -> bytes; the owner counts what refers to it */
    struct table handles;     /* handle -> its references */
    struct mappings mappings; /* of memory that is not ours too, so that they have no gaps */
    struct table pins; /* a hash of array and handle -> the array into which the block is mapped */
    struct exported exported;
    /* The blocks that only a descriptor keeps. No hook sees one closed, so they are looked at. */
    struct table orphans;
    size_t next_orphan;
    counter orphan_count;
} book;

enum {
    BLOCK_IMPORTED = 1, /* from another process, and kept only for the sake of overhead */
    /* A look at some orphans goes this far through their table, and tries this many at most. */
    SOME_PLACES = 128,
    SOME_ORPHANS = 4,
};

/* Called with the lock held. False if there is no such block. */
static bool refer(uint32_t number)
{
    struct entry *block = table_find(&book.blocks, number);
    if (block && !block->owner++) {
        table_take(&book.orphans, number, &(struct entry){0});
        book.orphan_count = book.orphans.count;
    }
    return block;
}

/* Takes the lock from the caller and gives it back. Returns whether the block has ended. */
static bool end_if_unused_and_unlock(uint32_t number)
{
    struct entry *block = table_find(&book.blocks, number), ended = {0};
    if (block && !block->owner) {
        if (!exported_keeps(&book.exported, number)) {
            table_take(&book.orphans, number, &(struct entry){0});
            table_take(&book.blocks, number, &ended);
        } else if (!table_find(&book.orphans, number)) {
            table_put(&book.orphans, (struct entry){.key = number});
        }
        book.orphan_count = book.orphans.count;
    }
    lock_give(&book.lock);
    if (ended.kind == BLOCK_IMPORTED)
        overhead_import_ended();
    else if (ended.key)
        account_release(&devices[ended.device], SPACE_HANDLE, ended.key, ended.value,
                        round_to_pages(ended.value));
    return ended.key;
}

/* Drops one reference, given as the entry that stood for it. Called with the lock not held. */
static void let_go(const struct entry *reference)
{
    lock_take(&book.lock);
    struct entry *block = table_find(&book.blocks, reference->owner);
    if (block)
        block->owner--;
    end_if_unused_and_unlock(reference->owner);
}

static void collect_all(void)
{
    const struct entry *orphan;
    lock_take(&book.lock);
    for (size_t position = 0; (orphan = table_next(&book.orphans, &position));) {
        /* A later entry may move into the place of one that ends. */
        position -= end_if_unused_and_unlock((uint32_t)orphan->key);
        lock_take(&book.lock);
    }
    lock_give(&book.lock);
}

/* Goes on round the table from where the last call stopped. */
static void collect_some(void)
{
    lock_take(&book.lock);
    for (unsigned places = 0, tried = 0; places < SOME_PLACES && tried < SOME_ORPHANS; places++) {
        if (table_ends_at(&book.orphans, book.next_orphan))
            book.next_orphan = 0;
        uint64_t number = book.orphans.entries[book.next_orphan++].key;
        if (!number)
            continue;
        tried++;
        end_if_unused_and_unlock((uint32_t)number);
        lock_take(&book.lock);
    }
    lock_give(&book.lock);
}

void handles_collect(bool all)
{
    if (book.orphan_count)
        (all ? collect_all : collect_some)();
}

/* Called with the lock held. All of a handle's references together hold its block once. */
static void add_handle(cu_address handle, uint32_t number)
{
    struct entry *known = table_find(&book.handles, handle);
    if (known)
        known->value++;
    else if (handle && table_make_room(&book.handles, 1) && refer(number))
        table_put(&book.handles, (struct entry){.key = handle, .value = 1, .owner = number});
}

uint32_t handles_add_block(cu_address handle, struct entry block)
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

cu_result handles_release(cu_address handle)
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
    handles_collect(false);
    return taken.key ? result : account_unknown_free("cuMemRelease", handle, result);
}

/* Called with the lock held. Refers to the block behind a handle, and returns its number or 0. */
static uint32_t refer_through(cu_address handle)
{
    const struct entry *known = table_find(&book.handles, handle);
    return known && refer(known->owner) ? known->owner : 0;
}

void handles_map(cu_address address, size_t bytes, cu_address handle)
{
    struct entry stale = {0};
    lock_take(&book.lock);
    mappings_take(&book.mappings, address, &stale);
    struct entry mapping = {.key = address, .value = bytes, .owner = refer_through(handle)};
    bool kept = mappings_put(&book.mappings, mapping);
    lock_give(&book.lock);
    if (stale.key)
        let_go(&stale);
    if (!kept)
        let_go(&mapping);
}

/* One call may cover several mappings. They are taken first: the range can be mapped again. */
cu_result handles_unmap(cu_address address, size_t bytes)
{
    struct table taken = {0};
    const struct entry *mapping;
    cu_address end = address + bytes;
    lock_take(&book.lock);
    for (cu_address at = address; at < end &&
                                  (mapping = mappings_first_in(&book.mappings, at, end)) &&
                                  table_put(&taken, *mapping);) {
        at = mapping->key + mapping->value;
        mappings_take(&book.mappings, mapping->key, &(struct entry){0});
    }
    lock_give(&book.lock);

    cu_result result = NEXT(cuMemUnmap)(address, bytes);
    for (size_t position = 0; (mapping = table_next(&taken, &position));) {
        if (result == CU_OK) {
            let_go(mapping);
        } else {
            lock_take(&book.lock);
            mappings_put(&book.mappings, *mapping);
            lock_give(&book.lock);
        }
    }
    table_clear(&taken);
    return result;
}

cu_result handles_retain(cu_address *handle, void *address)
{
    cu_result result = NEXT(cuMemRetainAllocationHandle)(handle, address);
    if (result != CU_OK)
        return result;
    lock_take(&book.lock);
    const struct entry *known = table_find(&book.handles, *handle);
    if (known || (known = mappings_holding(&book.mappings, (uintptr_t)address)))
        add_handle(*handle, known->owner);
    lock_give(&book.lock);
    return CU_OK;
}

void handles_export(cu_address handle, int fd)
{
    lock_take(&book.lock);
    const struct entry *known = table_find(&book.handles, handle);
    if (known)
        exported_add(&book.exported, fd, known->owner);
    lock_give(&book.lock);
}

bool handles_import(cu_address handle, int fd)
{
    lock_take(&book.lock);
    const struct entry *known = table_find(&book.handles, handle);
    uint32_t number = known ? known->owner : exported_block(&book.exported, fd);
    if (number)
        add_handle(handle, number);
    lock_give(&book.lock);
    return !number && handles_add_block(handle, (struct entry){.kind = BLOCK_IMPORTED});
}

void handles_pin(cu_address handle, cu_handle array)
{
    struct entry stale = {0}, pin = {.value = (uintptr_t)array};
    pin.key = (pin.value * UINT64_C(0x9e3779b97f4a7c15) ^ handle) | 1ULL << 63;
    lock_take(&book.lock);
    table_take(&book.pins, pin.key, &stale);
    if (table_make_room(&book.pins, 1) && (pin.owner = refer_through(handle)))
        table_put(&book.pins, pin);
    lock_give(&book.lock);
    if (stale.key)
        let_go(&stale);
}

static bool is_pinned_to(const struct entry *pin, uint64_t array)
{
    return pin->value == array;
}

void handles_release_array(cu_handle array)
{
    table_drain(&book.pins, &book.lock, is_pinned_to, (uintptr_t)array, let_go);
}
