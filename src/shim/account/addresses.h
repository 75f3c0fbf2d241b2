/* The record of live device addresses, and of the 2 MiB pages that they share. */
#pragma once

#include "shim/account/account.h"

/* An entry's key is the address and its value the requested bytes. */
enum address_kind {
    ADDRESS_LINEAR,  /* the owner is its context's */
    ADDRESS_MANAGED, /* likewise */
    ADDRESS_UNSEEN,  /* likewise; charged at cudaMalloc, because no driver hook saw it */
    ADDRESS_POOLED,  /* the owner is its pool's number, and the pool carries the footprint */
};

/* Under the charges' lock. What every allocation runs is inline here. */
struct address_book {
    struct table records;
    /* Only pages that an allocation covers in part can be shared, so only they are counted here.
     * The key's top byte is 1 + the device. */
    struct table pages;
};

HIDDEN_EXTERN struct address_book address_book;

/* Whether a small request on this device might land in a page that is already charged. */
bool addresses_have_open_page(const struct device *device);

/* What this process's threads have done to the book. Equal stamps mean that nothing happened. */
struct address_stamp {
    uint64_t granted_count, live_count, taken_count;
};

struct address_stamp addresses_stamp(void);

#define ADDRESS_NO_HOST_MEMORY UINT64_MAX

/* Records an allocation, grants its request and returns 0. If the pages that it opens come to more
 * than is reserved, it does neither and returns their bytes; or it returns ADDRESS_NO_HOST_MEMORY.
 * A pool's allocation has no footprint of its own. */
uint64_t addresses_grant(struct request *request, const struct entry *record);

void addresses_put_back(const struct entry *record);

/* Refunds a record that was taken, now that the driver has freed it. For one that may be a
 * pool's, call pools_release. */
void addresses_release(const struct entry *record);

/* Refunds what a context's end has freed, which leaves out pools. */
void addresses_release_owner(uint32_t owner);

/* Takes a record out before the driver frees it, since another thread may then get the address. */
HOT bool addresses_take(cu_address address, struct entry *record)
{
    charges_lock();
    bool known = table_take(&address_book.records, address, record);
    if (known)
        account_frees_pending++;
    charges_unlock();
    return known;
}

/* Adds or drops one user of a page. Returns whether the page became used, or unused. */
HOT bool addresses_count_page(uint64_t address, uint16_t device, bool adding)
{
    struct table *pages = &address_book.pages;
    uint64_t key = address / PAGE_BYTES | (uint64_t)(device + 1) << 56;
    struct entry *page = table_place(pages, key);
    if (adding ? page->key : page->value > 1) {
        page->value += adding ? 1 : UINT64_MAX;
        return false;
    }
    if (adding) {
        page->key = key;
        page->value = 1;
        pages->count++;
    } else {
        table_remove(pages, page);
    }
    return true;
}

/* Then it shares no page. PyTorch's allocator asks for nothing else. */
HOT bool addresses_are_whole_pages(const struct entry *record)
{
    return LIKELY((record->key | record->value) % PAGE_BYTES == 0);
}

/* Returns the bytes of the pages that became used, or unused. */
HOT uint64_t addresses_count_pages(const struct entry *record, bool adding)
{
    uint64_t start = record->key, end = start + record->value;
    if (addresses_are_whole_pages(record))
        return record->value;
    uint64_t before_last_bytes = ((end - 1) & -PAGE_BYTES) - (start & -PAGE_BYTES);
    if (UNLIKELY(start % PAGE_BYTES && before_last_bytes)) {
        before_last_bytes -= addresses_count_page(start, record->device, adding) ? 0 : PAGE_BYTES;
        if (end % PAGE_BYTES == 0)
            return before_last_bytes + PAGE_BYTES;
    }
    return before_last_bytes +
           (addresses_count_page(end - 1, record->device, adding) ? PAGE_BYTES : 0);
}

/* addresses_grant for the usual case, with the lock held: it returns false, having changed nothing,
 * unless the tables have room, the address is new and the reservation is enough. */
HOT bool addresses_book(struct request *request, const struct entry *record, uint64_t *cost_bytes)
{
    struct table *records = &address_book.records;
    if (UNLIKELY(!table_has_room(records, 1)) ||
        UNLIKELY(!addresses_are_whole_pages(record) && !table_has_room(&address_book.pages, 2)))
        return false;
    struct entry *place = table_place(records, record->key);
    if (UNLIKELY(place->key))
        return false;
    *cost_bytes = record->kind == ADDRESS_POOLED ? 0 : addresses_count_pages(record, true);
    if (UNLIKELY(*cost_bytes > request->reserved_bytes)) {
        addresses_count_pages(record, false);
        return false;
    }
    *place = *record;
    records->count++;
    account_book_grant(request, *cost_bytes);
    return true;
}

HOT bool addresses_try_grant(struct request *request, const struct entry *record,
                             uint64_t *cost_bytes)
{
    charges_lock();
    bool booked = addresses_book(request, record, cost_bytes);
    charges_unlock();
    if (LIKELY(booked))
        account_finish_grant(request, record->key);
    return booked;
}

/* addresses_release for a record of plain linear memory, unless process_is_watched. */
HOT void addresses_release_pages(const struct entry *record)
{
    charges_lock();
    account_frees_pending--;
    uint64_t footprint_bytes = addresses_count_pages(record, false);
    account_book_release(devices + record->device, record->value, footprint_bytes);
    charges_unlock();
}
