#include "shim/addresses.h"

#include "common/lock.h"
#include "shim/hooks/pools.h"
#include "shim/process.h"

static PER_PROCESS struct {
    struct lock lock;
    struct table records;
    /* Only pages that an allocation covers in part can be shared, so only they are counted here. */
    struct table pages;
    counter open_pages[LEDGER_DEVICES];
} book;

bool addresses_have_open_page(const struct device *device)
{
    return atomic_load_explicit(&book.open_pages[device->index], memory_order_relaxed);
}

/* Adds or drops one user of a page. Returns whether the page became used, or unused. */
static inline bool count_page(uint64_t address, uint16_t device, bool adding)
{
    uint64_t key = address / PAGE_BYTES * LEDGER_DEVICES + device + 1;
    struct entry *page = table_probe(&book.pages, key);
    if (adding ? page->key : page->value > 1) {
        page->value += adding ? 1 : UINT64_MAX;
        return false;
    }
    if (adding) {
        page->key = key;
        page->value = 1;
        book.pages.count++;
    } else {
        table_remove(&book.pages, page);
    }
    atomic_fetch_add(&book.open_pages[device], adding ? 1 : UINT64_MAX);
    return true;
}

static inline bool covers_whole_pages(const struct entry *record)
{
    return (record->key | record->value) % PAGE_BYTES == 0;
}

/* Returns the bytes of the pages that became used, or unused. */
static inline uint64_t count_pages(const struct entry *record, bool adding)
{
    if (covers_whole_pages(record))
        return record->value;
    uint64_t start = record->key, end = start + record->value;
    uint64_t pages = (end - 1) / PAGE_BYTES - start / PAGE_BYTES + 1;
    if (pages == 1)
        return count_page(start, record->device, adding) * PAGE_BYTES;
    if (start % PAGE_BYTES)
        pages -= !count_page(start, record->device, adding);
    if (end % PAGE_BYTES)
        pages -= !count_page(end, record->device, adding);
    return pages * PAGE_BYTES;
}

__attribute__((noinline)) static uint64_t undo_pages(const struct entry *record)
{
    return count_pages(record, false);
}

int64_t addresses_add(const struct entry *record, uint64_t allowed_bytes)
{
    lock_take(&book.lock);
    if (UNLIKELY(!table_make_room(&book.records, 1) || !table_make_room(&book.pages, 2))) {
        lock_give(&book.lock);
        return ADDRESS_NO_HOST_MEMORY;
    }
    uint64_t cost_bytes = record->kind == ADDRESS_POOLED ? 0 : count_pages(record, true);
    if (UNLIKELY(cost_bytes > allowed_bytes)) {
        undo_pages(record);
        lock_give(&book.lock);
        return (int64_t)cost_bytes;
    }
    struct entry *place = table_probe(&book.records, record->key);
    if (UNLIKELY(place->key)) {
        /* The driver has given the address out again, so it freed the old one by a way unseen. */
        struct entry stale = *place;
        *place = *record;
        lock_give(&book.lock);
        addresses_release(&stale);
        return (int64_t)cost_bytes;
    }
    *place = *record;
    book.records.count++;
    lock_give(&book.lock);
    return (int64_t)cost_bytes;
}

bool addresses_take(cu_address address, struct entry *record)
{
    lock_take(&book.lock);
    bool known = table_take(&book.records, address, record);
    lock_give(&book.lock);
    return known;
}

void addresses_put_back(const struct entry *record)
{
    lock_take(&book.lock);
    table_put(&book.records, *record);
    lock_give(&book.lock);
}

void addresses_release(const struct entry *record)
{
    struct device *device = &devices[record->device];
    uint64_t footprint_bytes = record->value;
    if (UNLIKELY(record->kind == ADDRESS_POOLED)) {
        footprint_bytes = 0;
        pools_note_freed(record->owner);
    } else if (!covers_whole_pages(record)) {
        lock_take(&book.lock);
        footprint_bytes = count_pages(record, false);
        lock_give(&book.lock);
    }
    if (UNLIKELY(record->kind == ADDRESS_MANAGED))
        atomic_fetch_sub(&device->uncharged_count, 1);
    account_release(device, SPACE_ADDRESS, record->key, record->value, footprint_bytes);
}

static bool is_freed_with(const struct entry *record, uint64_t owner)
{
    return record->owner == owner && record->kind != ADDRESS_POOLED;
}

void addresses_release_owner(uint32_t owner)
{
    table_drain(&book.records, &book.lock, is_freed_with, owner, addresses_release);
}
