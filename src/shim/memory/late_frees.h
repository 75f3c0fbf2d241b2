/* Ordinary allocations freed in stream order, which are refunded once their stream gets there. */
#pragma once

#include "shim/account/addresses.h"

/* Takes over a record whose cuMemFreeAsync on `stream` has just been queued. */
void late_frees_add(const struct entry *record, cu_handle stream);

/* Refunds those that have happened. It never waits. */
void late_frees_collect(void);

/* Before a refusal: gives the refunds that other threads have begun a moment to end. */
void late_frees_await_refunds(void);

/* Refunds those of a context that has ended, and whose events have ended with it. */
void late_frees_release_owner(uint32_t owner);
