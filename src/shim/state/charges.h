/* The arithmetic on a device's ledgers: reserving, settling and refunding bytes in all at once.
 *
 * Processes share no lock. A reservation is published and then checked, so of two that race for the
 * last bytes at least one sees the other. What every allocation runs is inline here. */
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

/* Runs `statement` for each charge of a device. Most have only one, which so costs no loop. */
#define FOR_CHARGES(charge, device, statement)                                     \
    do {                                                                           \
        const struct charge *charge = (device)->charges;                           \
        statement;                                                                 \
        for (unsigned left = (device)->charge_count - 1; UNLIKELY(left); left--) { \
            (charge)++;                                                            \
            statement;                                                             \
        }                                                                          \
    } while (0)

/* One field of the cells, summed over all members, dead or alive. */
#define CHARGE_TOTAL(charge, field) \
    ledger_sum(&(charge)->cells->field, ledger_slots_used((charge)->ledger))

/* Over all members. The first counts each other job as at least what it has reserved. */
uint64_t charge_held_by_all(const struct charge *charge);
uint64_t charge_settled_by_all(const struct charge *charge);

/* The same with promises, from which the job `unpromised_key` is exempt unless that is 0. */
uint64_t charge_sum(const struct charge *charge, bool settled, uint64_t unpromised_key);

/* Strikes out what dead members held. */
void charge_reap(const struct charge *charge);

/* Then the only cell is ours, and there is nothing to sum. */
HOT bool charge_is_alone(const struct charge *charge)
{
    return !UNLIKELY(atomic_load(&charge->ledger->slots_used) != 1);
}

HOT bool charge_has_room(const struct charge *charge, uint64_t bytes)
{
    uint64_t held_bytes = charge_is_alone(charge) ? atomic_load(&charge->own->held_bytes)
                                                  : charge_held_by_all(charge);
    return held_bytes + bytes <= atomic_load(charge->limit_bytes);
}

HOT bool charges_have_room(const struct device *device, uint64_t bytes)
{
    FOR_CHARGES(charge, device, if (UNLIKELY(!charge_has_room(charge, bytes))) return false);
    return true;
}

void charges_unreserve(const struct device *device, uint64_t bytes);

/* One attempt, with no system call. A request that cannot fit is never published, so it never
 * stands in a neighbour's way. */
HOT bool charges_try_reserve(const struct device *device, uint64_t bytes)
{
    if (UNLIKELY(!charges_have_room(device, bytes)))
        return false;
    FOR_CHARGES(charge, device, atomic_fetch_add(&charge->own->held_bytes, bytes));
    if (UNLIKELY(!charges_have_room(device, 0) || atomic_load(&device->charges[0].own->held_bytes) >
                                                      atomic_load(&device->own_limit_bytes))) {
        charges_unreserve(device, bytes);
        return false;
    }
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
        charges_add_locked(&charge->own->settled_bytes, -bytes);
        atomic_fetch_sub(&charge->own->held_bytes, bytes);
    });
}

/* Follows a footprint that changed with no request, whatever the limit. */
void charges_follow(const struct device *device, uint64_t old_bytes, uint64_t new_bytes);

HOT bool charge_is_past_peak(const struct charge *charge)
{
    uint64_t settled_bytes = charge_is_alone(charge) ? atomic_load(&charge->own->settled_bytes)
                                                     : charge_settled_by_all(charge);
    return settled_bytes > atomic_load(&charge->entry->peak_bytes);
}

HOT bool charges_are_past_a_peak(const struct device *device)
{
    FOR_CHARGES(charge, device, if (UNLIKELY(charge_is_past_peak(charge))) return true);
    return device_footprint(device) > atomic_load(&device->peak_bytes);
}

/* Raises the peaks to what is settled now. Returns whether this process's own rose. */
bool charges_raise_peaks(struct device *device);

/* Why a request does not fit, or how full the tightest limit is. */
struct shortfall {
    const struct charge *charge; /* NULL for the process's own tightened limit */
    uint64_t used_bytes, limit_bytes;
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

/* That limit's room, for a program that asks how much is free. Among many members, one that cannot
 * be told dead by its PID may count for a moment longer. */
uint64_t charges_room(const struct device *device);

/* Whether a member died so recently that the driver may still be freeing its memory. */
bool charges_await_the_dead(const struct device *device);
