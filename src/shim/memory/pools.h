/* Memory pools. A pool is charged for all that it has reserved, whether in use or idle. */
#pragma once

#include "shim/account/account.h"

/* Rereads every pool that holds memory; with `trim`, after having it give back what is idle. */
void pools_collect(bool trim);

/* addresses_release, which also tells the pool if the record is one of its allocations. */
void pools_release(const struct entry *record);

/* Allocates from a pool that the host named, or from the stream's if that is NULL. */
cu_result pools_allocate(cu_address *address, size_t bytes, const cu_handle *named,
                         cu_handle stream, bool per_thread);
