/* The record of live device addresses, and of the 2 MiB pages that they share. */
#pragma once

#include "shim/account.h"
#include "shim/table.h"

/* An entry's key is the address and its value the requested bytes. */
enum address_kind {
    ADDRESS_LINEAR,  /* the owner is its context's */
    ADDRESS_MANAGED, /* likewise */
    ADDRESS_UNSEEN,  /* likewise; charged at cudaMalloc, because no driver hook saw it */
    ADDRESS_POOLED,  /* the owner is its pool's number, and the pool carries the footprint */
};

/* Whether a small request on this device might land in a page that is already charged. */
bool addresses_have_open_page(const struct device *device);

enum {
    ADDRESS_NO_HOST_MEMORY = -1
};

/* Records an allocation and returns the footprint that it adds. If that is more than
 * `allowed_bytes`, or is ADDRESS_NO_HOST_MEMORY, nothing is recorded. */
int64_t addresses_add(const struct entry *record, uint64_t allowed_bytes);

/* Takes a record out before the driver frees it, since another thread may then get the address. */
bool addresses_take(cu_address address, struct entry *record);
void addresses_put_back(const struct entry *record);

/* Refunds a record that was taken, now that the driver has freed it. */
void addresses_release(const struct entry *record);

/* Refunds what a context's end has freed, which leaves out pools. */
void addresses_release_owner(uint32_t owner);
