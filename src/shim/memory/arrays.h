/* The record of arrays and mipmaps, which have no address, so that their pages are estimated. */
#pragma once

#include "shim/account/account.h"

/* A record's key is the handle, and its value the bytes: 0 if it is backed by mapping. */
bool arrays_put(struct entry record);
bool arrays_take(cu_handle array, struct entry *record);

/* Refunds a record that was taken, now that its array is destroyed. */
void arrays_release(const struct entry *record);

/* Refunds the arrays of a context that has ended. */
void arrays_release_owner(uint32_t owner);
