/* The arithmetic on a device's ledgers: reserving, settling and refunding bytes in all at once.
 *
 * No lock is taken. A reservation is published and then checked, so of two that race for the last
 * bytes at least one sees the other. */
#pragma once

#include "shim/device.h"

/* Why a request does not fit, or how full the tightest limit is. */
struct shortfall {
    const struct share *share; /* NULL for the process's own tightened limit */
    uint64_t used_bytes, limit_bytes;
};

/* One attempt, with no system call. A request that cannot fit is never published, so it never
 * stands in a neighbour's way. */
bool shares_try_reserve(struct device *device, uint64_t bytes);

/* Whether nothing is over its limit now. */
bool shares_are_within_limits(const struct device *device);

/* Clears dead members, and reports the limit with the least room left by settled memory. */
struct shortfall shares_tightest(const struct device *device);

static inline uint64_t shortfall_room(struct shortfall tightest)
{
    return tightest.used_bytes < tightest.limit_bytes ? tightest.limit_bytes - tightest.used_bytes
                                                      : 0;
}

/* Turns a reservation into `charged_bytes` of footprint, which may be more or less than it. */
void shares_settle(struct device *device, uint64_t reserved_bytes, uint64_t charged_bytes);

void shares_refund(struct device *device, uint64_t bytes);

/* Raises the peaks to what is settled now. Returns whether this process's own rose. */
bool shares_raise_peaks(struct device *device);

/* Whether a member died so recently that the driver may still be freeing its memory. */
bool shares_await_the_dead(const struct device *device);
