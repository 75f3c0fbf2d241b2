/* Memory pools, each charged for all that it has reserved, whether in use or idle. */
#pragma once

#include "shim/account/account.h"

/* Gives the record of a pool, which is new unless the handle is known. */
struct pool *pools_add(cu_handle handle, struct device *device, bool is_created);

/* Reads a pool's size for the last time, once no synchronisation can change it, and lets go of the
 * handle, which the driver may give out again as soon as it is destroyed. NULL if not ours. */
struct pool *pools_retire(cu_handle pool_handle);
void pools_finish_destroy(struct pool *pool, cu_handle handle, bool is_destroyed);

/* Rereads every pool that holds memory; with `trim`, after having it give back what is idle. */
void pools_collect(bool trim);

/* addresses_release, which also tells the pool if the record is one of its allocations. */
void pools_release(const struct entry *record);

/* Allocates from a pool that the host named, or from the stream's if that is NULL. */
cu_result pools_allocate(cu_address *address, size_t bytes, const cu_handle *named,
                         cu_handle stream, bool per_thread);
