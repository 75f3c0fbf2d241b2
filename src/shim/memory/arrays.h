/* Arrays and mipmaps, which have no address, so that their pages can only be estimated. */
#pragma once

#include "shim/account/account.h"

/* `levels` is 0 for an array that is not a mipmap. A context on `device` must be current. */
uint64_t arrays_size(const struct cu_array_3d *shape, unsigned levels, cu_device device);

/* A record's key is the handle, and its value the bytes: 0 if it is backed by mapping. */
bool arrays_put(struct entry record);
bool arrays_take(cu_handle array, struct entry *record);

/* Refunds a record that was taken, now that its array is destroyed. */
void arrays_release(const struct entry *record);

/* Refunds the arrays of a context that has ended. */
void arrays_release_owner(uint32_t owner);
