/* The arithmetic on a device's ledgers: reserving, settling and refunding bytes in all at once.
 *
 * Processes share no lock. A reservation is published and then checked, so of two that race for the
 * last bytes at least one sees the other. What every allocation runs is inline here.
 *
 * A process that is alone in its ledgers needs no sums. It works out a lease for each device: how
 * much it may hold there under all its limits, for as long as nobody joins and no quota changes. */
#pragma once

#include "shim/base/event.h"
#include "shim/state/device.h"

/* Guards this process's settled and requested bytes, and its record of addresses. It is held for a
 * few dozen instructions, so it spins, and giving it back is a plain store. */
HIDDEN_EXTERN atomic_bool charges_locked;

void charges_wait_for_lock(void);

HOT void charges_lock(void)
{
    if (UNLIKELY(atomic_exchange_explicit(&charges_locked, true, memory_order_acquire)))
        charges_wait_for_lock();
}

HOT void charges_unlock(void)
{
    atomic_store_explicit(&charges_locked, false, memory_order_release);
}

/* For a counter that is written only under that lock. Returns the new value. */
HOT uint64_t charges_add_locked(counter *total, uint64_t amount)
{
    uint64_t sum = atomic_load_explicit(total, memory_order_relaxed) + amount;
    atomic_store_explicit(total, sum, memory_order_release);
    return sum;
}

/* Runs `statement` for each charge of a device. Most have one or two, which so cost no loop. */
#define FOR_CHARGES(charge, device, statement)                                               \
    do {                                                                                     \
        const struct charge *charge = (device)->charges;                                     \
        statement;                                                                           \
        if (UNLIKELY((device)->charge_count > 1)) {                                          \
            (charge)++;                                                                      \
            statement;                                                                       \
            for (unsigned count_ = (device)->charge_count; UNLIKELY(count_ > 2); count_--) { \
                (charge)++;                                                                  \
                statement;                                                                   \
            }                                                                                \
        }                                                                                    \
    } while (0)

/* One field of the cells, summed over all members, dead or alive. */
#define CHARGE_TOTAL(charge, field) \
    ledger_sum(&(charge)->cells->field, ledger_slots_used((charge)->ledger))

/* Over all members. */
uint64_t charge_settled_by_all(const struct charge *charge);

/* The same with promises, from which the job `unpromised_key` is exempt unless that is 0. */
uint64_t charge_sum(const struct charge *charge, bool settled, uint64_t unpromised_key);

/* charge_sum over all the ledger's devices. */
uint64_t charge_sum_over_cards(const struct charge *charge, bool settled, uint64_t unpromised_key);

/* Strikes out what dead members held. */
void charge_reap(const struct charge *charge);

/* Then the only cell is ours, and there is nothing to sum. */
HOT bool charge_is_alone(const struct charge *charge)
{
    return !UNLIKELY(atomic_load(&charge->ledger->head.slots_used) != 1);
}

/* Whether it has a limit that other members use too. */
static inline bool charge_is_contested(const struct charge *charge)
{
    return !charge_is_alone(charge) && charge_limit(charge) != LIMIT_NONE;
}

/* Changes when a member joins or the quota does. Format 1 lets a size change with no other sign.
 * A device's first charge is a job's, which has no quota. */
HOT uint64_t charge_terms(const struct device *device, const struct charge *charge)
{
    const struct ledger_head *head = &charge->ledger->head;
    uint64_t company = atomic_load(&head->company);
    return charge == device->charges ? company
                                     : company + atomic_load(&head->quota_bytes) * 0x61c88647;
}

void charges_unreserve(const struct device *device, uint64_t bytes);

/* After a limit of the process's own has changed, of which its ledgers show no sign. */
void charges_end_leases(void);

/* The two ways on for charges_try_reserve, before and after `bytes` are published. */
bool charges_reserve_by_sums(struct device *device, uint64_t bytes);
bool charges_check_by_sums(struct device *device, uint64_t bytes);

/* One attempt, with no system call. A request that cannot fit is never published, so it never
 * stands in a neighbour's way. */
HOT bool charges_try_reserve(struct device *device, uint64_t bytes)
{
    const counter *held_bytes = &device->charges[0].own->held_bytes;
    if (UNLIKELY(atomic_load(held_bytes) + bytes >= atomic_load(&device->lease_bytes)))
        return charges_reserve_by_sums(device, bytes);
    uint64_t changes = 0;
    FOR_CHARGES(charge, device, {
        atomic_fetch_add(&charge->own->held_bytes, bytes);
        changes |= charge_terms(device, charge) ^ atomic_load(&charge->lease_terms);
    });
    uint64_t now_bytes = atomic_load(held_bytes);
    if (UNLIKELY(changes) || UNLIKELY(now_bytes >= atomic_load(&device->lease_bytes)))
        return charges_check_by_sums(device, bytes);
    return true;
}

/* Turns `bytes` of a reservation into footprint. */
HOT void charges_settle_locked(const struct device *device, uint64_t bytes)
{
    FOR_CHARGES(charge, device, charges_add_locked(&charge->own->settled_bytes, bytes));
}

/* Turns `bytes` of footprint back into a reservation, which still keeps others from them. */
HOT void charges_unsettle_locked(const struct device *device, uint64_t bytes)
{
    charges_settle_locked(device, -bytes);
}

/* `held` is never below `settled`, so it falls last. */
HOT void charges_refund_locked(const struct device *device, uint64_t bytes)
{
    FOR_CHARGES(charge, device, {
        struct ledger_cell *own = charge->own;
        charges_add_locked(&own->settled_bytes, -bytes);
        atomic_fetch_sub(&own->held_bytes, bytes);
    });
}

/* Follows a footprint that changed with no request, whatever the limit. */
void charges_follow(const struct device *device, uint64_t old_bytes, uint64_t new_bytes);

bool charge_is_past_peak(const struct charge *charge);

/* A ledger's peak is never below a member's, so one that is alone need look only at its own. */
HOT bool charges_are_past_a_peak(const struct device *device, bool has_company)
{
    if (UNLIKELY(has_company))
        for (EACH_CHARGE(charge, device))
            if (!charge_is_alone(charge) && charge_is_past_peak(charge))
                return true;
    return device_footprint(device) > atomic_load(&device->peak_bytes);
}

/* Raises the peaks to what is settled now. Returns whether this process's own rose. */
bool charges_raise_peaks(struct device *device);

/* Why a request does not fit, or how full the tightest limit is. */
struct shortfall {
    const struct charge *charge; /* NULL for the process's own tightened limit */
    uint64_t used_bytes, limit_bytes;
    bool is_total; /* over all devices */
};

/* One call for memory, from its start until it is granted or refused. */
struct request {
    struct event event;
    uint64_t reserved_bytes;
    uint64_t needed_bytes;      /* the footprint that did not fit */
    struct shortfall shortfall; /* and where it did not */
};

/* Clears dead members, and reports the limit with the least room left by settled memory. */
struct shortfall charges_tightest(const struct device *device);

/* That limit's room, for a program that asks how much is free. */
uint64_t charges_room(const struct device *device);
