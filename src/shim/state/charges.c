#include "shim/state/charges.h"

#include "common/ledger_slot.h"
#include "common/sys.h"
#include "shim/state/group_reserve.h"
#include "shim/state/process.h"

#include <sys/param.h>

#define LATE_RETURN_NS (3 * SECOND_NS)

enum {
    SPINS_BEFORE_SLEEP = 2000,
    /* Among more members than this, trying every lock takes at most one part in this of the time.
     */
    CROWD = 16,
    CROWD_SWEEP_SHARE = 100,
};

PER_PROCESS atomic_bool shares_locked;

/* Set for good once a ledger could not be opened. This process cannot then clear its dead members,
 * so it leaves out of its sums those that it knows by their PIDs. */
static PER_PROCESS atomic_bool is_shut_out;

/* It sleeps in the end, because the holder may have lost its processor, perhaps to us. */
void shares_wait_for_lock(void)
{
    for (unsigned spins = 0; atomic_load(&shares_locked) || atomic_exchange(&shares_locked, true);)
        if (++spins > SPINS_BEFORE_SLEEP)
            sys_sleep(20000);
}

static void reap(const struct share *share, enum ledger_reaping whom)
{
    if (share_is_alone(share))
        return;
    ledger_keep_descriptor(share->file);
    if (!ledger_reap(share->file, share->index, whom))
        atomic_store(&is_shut_out, true);
}

void share_reap(const struct share *share)
{
    reap(share, REAP_ALL);
}

static void reap_in_linear_time(const struct share *share)
{
    static PER_PROCESS counter next_sweeps_ns[SCOPE_MAX][LEDGER_DEVICES];
    counter *next_ns = &next_sweeps_ns[share->file - process_ledgers.files][share->index];
    if (ledger_slots_used(share->ledger) <= CROWD) {
        reap(share, REAP_ALL);
        return;
    }
    uint64_t start_ns = sys_now_ns();
    bool is_due = start_ns >= *next_ns;
    reap(share, is_due ? REAP_ALL : REAP_GONE);
    if (is_due)
        *next_ns = start_ns + MIN((sys_now_ns() - start_ns) * CROWD_SWEEP_SHARE, SECOND_NS);
}

static bool is_gone(const void *file, uint32_t slot)
{
    return ledger_owner_is_gone(file, slot);
}

uint64_t share_count(const struct share *share, bool settled, uint64_t unpromised_key)
{
    return ledger_sum_promised(
        share->ledger, share->index,
        (struct ledger_count){settled, unpromised_key, is_shut_out ? is_gone : NULL, share->file});
}

uint64_t share_held_by_all(const struct share *share)
{
    if (UNLIKELY(promise_any(share) || atomic_load(&is_shut_out)))
        return share_count(share, false, share->own->promise_key);
    return ledger_sum(&share->cells->held_bytes, ledger_slots_used(share->ledger));
}

uint64_t share_settled_by_all(const struct share *share)
{
    uint32_t count = ledger_slots_used(share->ledger);
    if (!UNLIKELY(atomic_load(&is_shut_out)))
        return ledger_sum(&share->cells->settled_bytes, count);
    uint64_t sum = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        uint64_t bytes = share->cells[slot].settled_bytes;
        sum += bytes && !ledger_owner_is_gone(share->file, slot) ? bytes : 0;
    }
    return sum;
}

/* A sum is no snapshot: it can count one member's bytes just before they are freed and another's
 * just after they are granted. Twice in a row is very unlikely. */
static uint64_t settled_twice(const struct share *share)
{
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
        if (!share_is_past_peak(share))
            continue;
        share_reap(share);
        if (counter_raise(&share->entry->peak_bytes, settled_twice(share)))
            atomic_store(
                &share->entry->overhead_at_peak_bytes,
                ledger_sum(&share->cells->overhead_bytes, ledger_slots_used(share->ledger)));
    }
    return counter_raise(&device->peak_bytes, footprint_bytes);
}

static struct shortfall tightest_after(const struct device *device,
                                       void (*reap_share)(const struct share *))
{
    struct shortfall tightest = {NULL, device_footprint(device), device->own_limit_bytes};
    for (const struct share *share = device->shares; share < device->shares + device->share_count;
         share++) {
        struct shortfall next = {share, 0, atomic_load(share->limit_bytes)};
        if (next.limit_bytes == LIMIT_NONE)
            continue;
        reap_share(share);
        next.used_bytes = promise_any(share) ? share_count(share, true, share->own->promise_key)
                                             : settled_twice(share);
        if (tightest.limit_bytes == LIMIT_NONE ||
            next.limit_bytes + tightest.used_bytes < tightest.limit_bytes + next.used_bytes)
            tightest = next;
    }
    return tightest;
}

struct shortfall shares_tightest(const struct device *device)
{
    return tightest_after(device, share_reap);
}

uint64_t shares_room(const struct device *device)
{
    return shortfall_room(tightest_after(device, reap_in_linear_time));
}

bool shares_await_the_dead(const struct device *device)
{
    bool recent = false;
    for (const struct share *share = device->shares; share < device->shares + device->share_count;
         share++) {
        share_reap(share);
        uint64_t reaped_ns = atomic_load(&share->ledger->reaped_ns);
        recent |= reaped_ns && sys_now_ns() - reaped_ns < LATE_RETURN_NS;
    }
    return recent;
}
