#include "shim/state/charges.h"

#include "common/ledger_slot.h"
#include "common/sys.h"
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

PER_PROCESS atomic_bool charges_locked;

/* Set for good once a ledger could not be opened. This process cannot then clear its dead members,
 * so it leaves out of its sums those that it knows by their PIDs. */
static PER_PROCESS atomic_bool is_shut_out;

/* It sleeps in the end, because the holder may have lost its processor, perhaps to us. */
void charges_wait_for_lock(void)
{
    for (unsigned spins = 0;
         atomic_load(&charges_locked) || atomic_exchange(&charges_locked, true);)
        if (++spins > SPINS_BEFORE_SLEEP)
            sys_sleep(20000);
}

static void reap(const struct charge *charge, enum ledger_reaping whom)
{
    if (charge_is_alone(charge))
        return;
    ledger_keep_descriptor(charge->file);
    if (!ledger_reap(charge->file, charge->index, whom))
        atomic_store(&is_shut_out, true);
}

void charge_reap(const struct charge *charge)
{
    reap(charge, REAP_ALL);
}

static void reap_in_linear_time(const struct charge *charge)
{
    static PER_PROCESS counter next_sweeps_ns[SCOPE_MAX][LEDGER_DEVICES];
    counter *next_ns = &next_sweeps_ns[charge->file - process_ledgers.files][charge->index];
    if (ledger_slots_used(charge->ledger) <= CROWD) {
        reap(charge, REAP_ALL);
        return;
    }
    uint64_t start_ns = sys_now_ns();
    bool is_due = start_ns >= *next_ns;
    reap(charge, is_due ? REAP_ALL : REAP_GONE);
    if (is_due)
        *next_ns = start_ns + MIN((sys_now_ns() - start_ns) * CROWD_SWEEP_SHARE, SECOND_NS);
}

static bool is_gone(const void *file, uint32_t slot)
{
    return ledger_owner_is_gone(file, slot);
}

uint64_t charge_sum(const struct charge *charge, bool settled, uint64_t unpromised_key)
{
    return ledger_sum_promised(
        charge->ledger, charge->index,
        (struct ledger_count){settled, unpromised_key, is_shut_out ? is_gone : NULL, charge->file});
}

uint64_t charge_held_by_all(const struct charge *charge)
{
    if (UNLIKELY(atomic_load(&charge->entry->has_promises) || atomic_load(&is_shut_out)))
        return charge_sum(charge, false, charge->own->promise_key);
    return CHARGE_TOTAL(charge, held_bytes);
}

uint64_t charge_settled_by_all(const struct charge *charge)
{
    uint32_t count = ledger_slots_used(charge->ledger);
    if (!UNLIKELY(atomic_load(&is_shut_out)))
        return ledger_sum(&charge->cells->settled_bytes, count);
    uint64_t sum = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        uint64_t bytes = charge->cells[slot].settled_bytes;
        sum += bytes && !ledger_owner_is_gone(charge->file, slot) ? bytes : 0;
    }
    return sum;
}

/* A sum is no snapshot: it can count one member's bytes just before they are freed and another's
 * just after they are granted. Twice in a row is very unlikely. */
static uint64_t settled_twice(const struct charge *charge)
{
    return lesser(charge_settled_by_all(charge), charge_settled_by_all(charge));
}

void charges_unreserve(const struct device *device, uint64_t bytes)
{
    FOR_CHARGES(charge, device, atomic_fetch_sub(&charge->own->held_bytes, bytes));
}

void charges_follow(const struct device *device, uint64_t old_bytes, uint64_t new_bytes)
{
    charges_lock();
    if (new_bytes > old_bytes) {
        FOR_CHARGES(charge, device,
                    atomic_fetch_add(&charge->own->held_bytes, new_bytes - old_bytes));
        charges_settle_locked(device, new_bytes - old_bytes);
    } else {
        charges_refund_locked(device, old_bytes - new_bytes);
    }
    charges_unlock();
}

bool charges_raise_peaks(struct device *device)
{
    uint64_t footprint_bytes = device_footprint(device);
    for (EACH_CHARGE(charge, device)) {
        counter_raise(&charge->own->peak_bytes, footprint_bytes);
        if (!charge_is_past_peak(charge))
            continue;
        charge_reap(charge);
        if (counter_raise(&charge->entry->peak_bytes, settled_twice(charge)))
            atomic_store(&charge->entry->overhead_at_peak_bytes,
                         CHARGE_TOTAL(charge, overhead_bytes));
    }
    return counter_raise(&device->peak_bytes, footprint_bytes);
}

static struct shortfall tightest_after(const struct device *device,
                                       void (*reap_one)(const struct charge *))
{
    struct shortfall tightest = {NULL, device_footprint(device), device->own_limit_bytes};
    for (EACH_CHARGE(charge, device)) {
        struct shortfall next = {charge, 0, atomic_load(charge->limit_bytes)};
        if (next.limit_bytes == LIMIT_NONE)
            continue;
        reap_one(charge);
        next.used_bytes = UNLIKELY(atomic_load(&charge->entry->has_promises))
                              ? charge_sum(charge, true, charge->own->promise_key)
                              : settled_twice(charge);
        if (tightest.limit_bytes == LIMIT_NONE ||
            next.limit_bytes + tightest.used_bytes < tightest.limit_bytes + next.used_bytes)
            tightest = next;
    }
    return tightest;
}

struct shortfall charges_tightest(const struct device *device)
{
    return tightest_after(device, charge_reap);
}

uint64_t charges_room(const struct device *device)
{
    struct shortfall tightest = tightest_after(device, reap_in_linear_time);
    return excess(tightest.limit_bytes, tightest.used_bytes);
}

bool charges_await_the_dead(const struct device *device)
{
    bool recent = false;
    for (EACH_CHARGE(charge, device)) {
        charge_reap(charge);
        uint64_t reaped_ns = atomic_load(&charge->ledger->reaped_ns);
        recent |= reaped_ns && sys_now_ns() - reaped_ns < LATE_RETURN_NS;
    }
    return recent;
}
