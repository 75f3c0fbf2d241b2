#include "shim/state/charges.h"

#include "common/ledger_slot.h"
#include "common/sys.h"
#include "shim/state/process.h"

enum {
    SPINS_BEFORE_SLEEP = 2000
};

PER_PROCESS atomic_bool charges_locked;

/* Set for good once a ledger could not be opened. This process cannot then clear its dead members,
 * so it leaves out of its sums those that it knows by their PIDs. */
static PER_PROCESS atomic_bool is_shut_out;

static PER_PROCESS atomic_bool has_leases;

/* It sleeps in the end, because the holder may have lost its processor, perhaps to us. */
void charges_wait_for_lock(void)
{
    for (unsigned spins = 0;
         atomic_load(&charges_locked) || atomic_exchange(&charges_locked, true);)
        if (++spins > SPINS_BEFORE_SLEEP)
            sys_sleep(20000);
}

void charge_reap(const struct charge *charge)
{
    if (charge_is_alone(charge))
        return;
    ledger_keep_descriptor(charge->file);
    int index = charge_total_limit(charge) ? LEDGER_ALL_DEVICES : charge->index;
    if (!ledger_reap(charge->file, index, REAP_DOUBTFUL))
        atomic_store(&is_shut_out, true);
}

static bool is_gone(const void *file, uint32_t slot)
{
    return ledger_owner_is_gone(file, slot);
}

HOT uint64_t sum_of_device(const struct charge *charge, int index, bool settled,
                           uint64_t unpromised_key)
{
    const struct ledger *ledger = charge->ledger;
    const struct ledger_cell *cells = ledger->cells[index];
    if (!UNLIKELY(atomic_load(&ledger->devices[index].has_promises) || atomic_load(&is_shut_out)))
        return ledger_sum(settled ? &cells->settled_bytes : &cells->held_bytes,
                          ledger_slots_used(ledger));
    return ledger_sum_promised(
        ledger, index,
        (struct ledger_count){settled, unpromised_key, is_shut_out ? is_gone : NULL, charge->file});
}

uint64_t charge_sum(const struct charge *charge, bool settled, uint64_t unpromised_key)
{
    return sum_of_device(charge, charge->index, settled, unpromised_key);
}

uint64_t charge_sum_over_cards(const struct charge *charge, bool settled, uint64_t unpromised_key)
{
    uint64_t sum = 0;
    for (int i = 0, count = ledger_devices_used(charge->ledger); i < count; i++)
        sum += sum_of_device(charge, i, settled, i == charge->index ? unpromised_key : 0);
    return sum;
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

HOT bool has_room(const struct charge *charge, uint64_t bytes)
{
    uint64_t limit_bytes = charge_limit(charge), total_bytes = charge_total_limit(charge);
    bytes += charge_is_alone(charge)
                 ? charge->own->held_bytes
                 : sum_of_device(charge, charge->index, false, charge->own->promise_key);
    if (bytes > limit_bytes)
        return false;
    for (int i = 0, count = total_bytes ? ledger_devices_used(charge->ledger) : 0; i < count; i++)
        bytes += i == charge->index ? 0 : sum_of_device(charge, i, false, 0);
    return !total_bytes || bytes <= total_bytes;
}

HOT bool have_room(const struct device *device, uint64_t bytes)
{
    FOR_CHARGES(charge, device, if (!has_room(charge, bytes)) return false);
    return device->charges[0].own->held_bytes + bytes <= device->own_limit_bytes;
}

/* Growth outside a lease may use what another device's was to have of a total. */
static void end_leases_locked(void)
{
    for (int i = 0; i < device_count(); i++)
        atomic_store(&devices[i].lease_bytes, 0);
    atomic_store(&has_leases, false);
}

void charges_end_leases(void)
{
    charges_lock();
    end_leases_locked();
    charges_unlock();
}

/* What is left of a total is dealt out evenly to the devices in use. A lease is one more than may
 * be held, so that 0 is none. */
static void lease(struct device *device, unsigned sharers)
{
    uint64_t held_bytes = device->charges[0].own->held_bytes;
    uint64_t bytes = lesser(SIZE_MAX_BYTES, device->own_limit_bytes);
    for (struct charge *charge = device->charges; charge < device->charges + device->charge_count;
         charge++) {
        uint64_t terms = charge_terms(device, charge);
        if (!charge_is_alone(charge) || terms != charge_terms(device, charge))
            return;
        atomic_store(&charge->lease_terms, terms);
        bytes = lesser(bytes, charge_limit(charge));
        uint64_t total_bytes = charge_total_limit(charge);
        if (total_bytes)
            bytes = lesser(bytes, held_bytes +
                                      excess(total_bytes, charge_sum_over_cards(charge, false, 0)) /
                                          sharers);
    }
    atomic_store(&device->lease_bytes, bytes + 1);
}

static void make_leases_locked(const struct device *asker)
{
    uint64_t in_use = 0;
    for (int i = 0; i < device_count(); i++)
        in_use |= (uint64_t)(&devices[i] == asker || devices[i].peak_bytes) << i;
    atomic_store(&has_leases, true);
    for (int i = 0; i < device_count(); i++)
        if (in_use >> i & 1)
            lease(&devices[i], (unsigned)__builtin_popcountll(in_use));
}

bool charges_check_by_sums(struct device *device, uint64_t bytes)
{
    bool is_alone = true;
    FOR_CHARGES(charge, device, is_alone &= charge_is_alone(charge));
    if (is_alone || atomic_load(&has_leases)) {
        charges_lock();
        end_leases_locked();
        if (is_alone)
            make_leases_locked(device);
        charges_unlock();
    }
    if (have_room(device, 0))
        return true;
    charges_unreserve(device, bytes);
    return false;
}

bool charges_reserve_by_sums(struct device *device, uint64_t bytes)
{
    if (!have_room(device, bytes))
        return false;
    FOR_CHARGES(charge, device, atomic_fetch_add(&charge->own->held_bytes, bytes));
    return charges_check_by_sums(device, bytes);
}

void charges_follow(const struct device *device, uint64_t old_bytes, uint64_t new_bytes)
{
    charges_lock();
    if (new_bytes > old_bytes) {
        FOR_CHARGES(charge, device,
                    atomic_fetch_add(&charge->own->held_bytes, new_bytes - old_bytes));
        charges_settle_locked(device, new_bytes - old_bytes);
        end_leases_locked();
    } else {
        charges_refund_locked(device, old_bytes - new_bytes);
    }
    charges_unlock();
}

bool charge_is_past_peak(const struct charge *charge)
{
    return charge_settled_by_all(charge) > atomic_load(&charge->entry->peak_bytes);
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

static void keep_tighter(struct shortfall *tightest, struct shortfall next)
{
    if (tightest->limit_bytes == LIMIT_NONE ||
        next.limit_bytes + tightest->used_bytes < tightest->limit_bytes + next.used_bytes)
        *tightest = next;
}

struct shortfall charges_tightest(const struct device *device)
{
    struct shortfall tightest = {NULL, device_footprint(device), device->own_limit_bytes, false};
    for (EACH_CHARGE(charge, device)) {
        uint64_t limit_bytes = charge_limit(charge), total_bytes = charge_total_limit(charge);
        uint64_t key = charge->own->promise_key;
        if (limit_bytes == LIMIT_NONE)
            continue;
        charge_reap(charge);
        if (total_bytes)
            keep_tighter(&tightest,
                         (struct shortfall){charge,
                                            lesser(charge_sum_over_cards(charge, true, key),
                                                   charge_sum_over_cards(charge, true, key)),
                                            total_bytes, true});
        uint64_t used_bytes = UNLIKELY(atomic_load(&charge->entry->has_promises))
                                  ? charge_sum(charge, true, key)
                                  : settled_twice(charge);
        keep_tighter(&tightest, (struct shortfall){charge, used_bytes, limit_bytes, false});
    }
    return tightest;
}

uint64_t charges_room(const struct device *device)
{
    struct shortfall tightest = charges_tightest(device);
    return excess(tightest.limit_bytes, tightest.used_bytes);
}
