#include "shim/account/addresses.h"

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
    struct address_stamp stamp = {process_tally.allocations, address_book.records.count,
                                  account_frees_pending};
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
            account_callbacks.release_stale(&stale);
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
    account_frees_pending--;
    charges_unlock();
}

void addresses_release(const struct entry *record)
{
    struct device *device = &devices[record->device];
    charges_lock();
    uint64_t footprint_bytes =
        record->kind == ADDRESS_POOLED ? 0 : addresses_count_pages(record, false);
    charges_unsettle_locked(device, footprint_bytes);
    charges_unlock();
    account_finish_release(
        &(struct event){
            .device = device, .bytes = record->value, .space = SPACE_ADDRESS, .key = record->key},
        footprint_bytes);
    charges_lock();
    account_frees_pending--;
    charges_unlock();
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
    account_frees_pending += ended.count;
    charges_unlock();
    for (size_t position = 0; (record = table_next(&ended, &position));)
        addresses_release(record);
    table_clear(&ended);
}
