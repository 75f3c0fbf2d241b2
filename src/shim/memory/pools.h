/* Memory pools. A pool is charged for all that it has reserved, whether in use or idle. */
#pragma once

#include "shim/account/account.h"

/* Rereads every pool that holds memory; with `trim`, after having it give back what is idle. */
void pools_collect(bool trim);

/* One of a pool's allocations is gone. Safe under any lock. */
void pools_note_freed(uint32_t pool_number);

/* Allocates from a pool that the host named, or from the stream's if that is NULL. */
cu_result pools_allocate(cu_address *address, size_t bytes, const cu_handle *named,
                         cu_handle stream, bool per_thread);
