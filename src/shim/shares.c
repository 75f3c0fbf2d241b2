#include "shim/shares.h"

#include "common/ledger_slot.h"
#include "common/sys.h"
#include "shim/process.h"
#include "shim/share/promise.h"

#define LATE_RETURN_NS (3 * SECOND_NS)

enum {
    SPINS_BEFORE_SLEEP = 2000
};

PER_PROCESS atomic_bool shares_locked;

/* It sleeps in the end, because the holder may have lost its processor, perhaps to us. */
void shares_wait_for_lock(void)
{
    for (unsigned spins = 0; atomic_load(&shares_locked) || atomic_exchange(&shares_locked, true);)
        if (++spins > SPINS_BEFORE_SLEEP)
            sys_sleep(20000);
}

uint64_t share_held_by_all(const struct share *share)
{
    return promise_any(share)
               ? promise_held(share)
               : ledger_sum(&share->cells->held_bytes, ledger_slots_used(share->ledger));
}

uint64_t share_settled_by_all(const struct share *share)
{
    return ledger_sum(&share->cells->settled_bytes, ledger_slots_used(share->ledger));
}

/* A sum is no snapshot: it can count one member's bytes just before they are freed and another's
 * just after they are granted. Twice in a row is very unlikely. */
static uint64_t settled_by_the_living(const struct share *share)
{
    ledger_reap(share->file, share->index);
    uint64_t first = share_settled_by_all(share);
    uint64_t second = share_settled_by_all(share);
    return first < second ? first : second;
}

void shares_unreserve(const struct device *device, uint64_t bytes)
{
    FOR_SHARES(share, device, atomic_fetch_sub(&share->own->held_bytes, bytes));
}

void shares_follow(const struct device *device, uint64_t old_bytes, uint64_t new_bytes)
{
    shares_lock();
    if (new_bytes > old_bytes) {
        FOR_SHARES(share, device, atomic_fetch_add(&share->own->held_bytes, new_bytes - old_bytes));
        shares_settle_locked(device, new_bytes - old_bytes);
    } else {
        shares_refund_locked(device, old_bytes - new_bytes);
    }
    shares_unlock();
}

bool shares_raise_peaks(struct device *device)
{
    uint64_t footprint_bytes = device_footprint(device);
    for (const struct share *share = device->shares; share < device->shares + device->share_count;
         share++) {
        counter_raise(&share->own->peak_bytes, footprint_bytes);
        if (share_is_past_peak(share) &&
            counter_raise(&share->entry->peak_bytes, settled_by_the_living(share)))
            atomic_store(
                &share->entry->overhead_at_peak_bytes,
                ledger_sum(&share->cells->overhead_bytes, ledger_slots_used(share->ledger)));
    }
    return counter_raise(&device->peak_bytes, footprint_bytes);
}

struct shortfall shares_tightest(const struct device *device)
{
    struct shortfall tightest = {NULL, device_footprint(device), device->own_limit_bytes};
    for (const struct share *share = device->shares; share < device->shares + device->share_count;
         share++) {
        struct shortfall next = {share, 0, atomic_load(share->limit_bytes)};
        if (next.limit_bytes == LIMIT_NONE)
            continue;
        next.used_bytes = settled_by_the_living(share);
        if (promise_any(share))
            next.used_bytes = promise_settled(share);
        if (tightest.limit_bytes == LIMIT_NONE ||
            next.limit_bytes + tightest.used_bytes < tightest.limit_bytes + next.used_bytes)
            tightest = next;
    }
    return tightest;
}

bool shares_await_the_dead(const struct device *device)
{
    bool recent = false;
    for (const struct share *share = device->shares; share < device->shares + device->share_count;
         share++) {
        ledger_reap(share->file, share->index);
        uint64_t reaped_ns = atomic_load(&share->ledger->reaped_ns);
        recent |= reaped_ns && sys_now_ns() - reaped_ns < LATE_RETURN_NS;
    }
    return recent;
}
