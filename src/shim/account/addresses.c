#include "shim/account/addresses.h"

#include "shim/memory/pools.h"

PER_PROCESS struct address_book address_book;

/* A search, since it is asked only at the limit; the first entry nearly always answers it. */
bool addresses_have_open_page(const struct device *device)
{
    const struct entry *page = NULL;
    charges_lock();
    for (size_t position = 0; (page = table_next(&address_book.pages, &position)) &&
                              (int)(page->key >> 56) != device->index + 1;)
        continue;
    charges_unlock();
    return page;
}

struct address_stamp addresses_stamp(void)
{
    charges_lock();
    struct address_stamp stamp = {account_counts.allocations, address_book.records.count,
                                  address_book.taken_count};
    charges_unlock();
    return stamp;
}

uint64_t addresses_grant(struct request *request, const struct entry *record)
{
    for (uint64_t cost_bytes = 0; !addresses_try_grant(request, record, &cost_bytes);) {
        if (cost_bytes)
            return cost_bytes;
        /* An address that the driver gives out again was freed by a way unseen. */
        struct entry stale;
        if (addresses_take(record->key, &stale))
            addresses_release(&stale);
        charges_lock();
        bool has_room =
            table_make_room(&address_book.records, 1) && table_make_room(&address_book.pages, 2);
        charges_unlock();
        if (!has_room)
            return ADDRESS_NO_HOST_MEMORY;
    }
    return 0;
}

void addresses_put_back(const struct entry *record)
{
    charges_lock();
    table_put(&address_book.records, *record);
    address_book.taken_count--;
    charges_unlock();
}

void addresses_release(const struct entry *record)
{
    struct device *device = &devices[record->device];
    bool is_pooled = record->kind == ADDRESS_POOLED;
    charges_lock();
    uint64_t footprint_bytes = is_pooled ? 0 : addresses_count_pages(record, false);
    charges_unsettle_locked(device, footprint_bytes);
    charges_unlock();
    account_finish_release(
        &(struct event){
            .device = device, .bytes = record->value, .space = SPACE_ADDRESS, .key = record->key},
        footprint_bytes);
    charges_lock();
    address_book.taken_count--;
    charges_unlock();
    if (is_pooled)
        pools_note_freed(record->owner);
    if (record->kind == ADDRESS_MANAGED)
        atomic_fetch_sub(&device->uncharged_count, 1);
}

/* They are copied out first, so that the lock is not held while each is refunded. */
void addresses_release_owner(uint32_t owner)
{
    struct table ended = {0};
    const struct entry *record;
    charges_lock();
    for (size_t position = 0; (record = table_next(&address_book.records, &position));)
        if (record->owner == owner && record->kind != ADDRESS_POOLED &&
            table_make_room(&ended, ended.count ? 1 : address_book.records.count))
            table_put(&ended, *record);
    for (size_t position = 0; (record = table_next(&ended, &position));)
        table_remove(&address_book.records, table_find(&address_book.records, record->key));
    address_book.taken_count += ended.count;
    charges_unlock();
    for (size_t position = 0; (record = table_next(&ended, &position));)
        addresses_release(record);
    table_clear(&ended);
}
