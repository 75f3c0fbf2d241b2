#include "shim/shares.h"

#include "common/ledger_slot.h"
#include "common/sys.h"
#include "shim/guest.h"
#include "shim/share/promise.h"

#define LATE_RETURN_NS (3 * SECOND_NS)

#define EACH_SHARE(share, device)                                                                 \
    for (const struct share *share = (device)->shares, *last = share + (device)->share_count - 1; \
         share <= last; share++)

static inline uint64_t held(const struct share *share)
{
    if (UNLIKELY(promise_any(share)))
        return promise_held(share);
    return ledger_sum(&share->cells[0].held_bytes, ledger_slots_used(share->ledger));
}

static inline uint64_t settled(const struct share *share)
{
    return ledger_sum(&share->cells[0].settled_bytes, ledger_slots_used(share->ledger));
}

/* A sum is no snapshot: it can count one member's bytes just before they are freed and another's
 * just after they are granted. Twice in a row is very unlikely. */
static uint64_t settled_by_the_living(const struct share *share)
{
    ledger_reap(share->file, share->index);
    uint64_t first = settled(share), second = settled(share);
    return first < second ? first : second;
}

static inline bool has_room(const struct device *device, uint64_t bytes)
{
    EACH_SHARE(share, device)
    {
        uint64_t limit_bytes = atomic_load(share->limit_bytes);
        if (limit_bytes != LIMIT_NONE && held(share) + bytes > limit_bytes)
            return false;
    }
    return atomic_load(&device->shares[0].own->held_bytes) + bytes <=
           atomic_load(&device->own_limit_bytes);
}

bool shares_are_within_limits(const struct device *device)
{
    return has_room(device, 0);
}

bool shares_try_reserve(struct device *device, uint64_t bytes)
{
    if (!has_room(device, bytes))
        return false;
    EACH_SHARE(share, device)
    atomic_fetch_add(&share->own->held_bytes, bytes);
    if (has_room(device, 0))
        return true;
    shares_settle(device, bytes, 0);
    return false;
}

struct shortfall shares_tightest(const struct device *device)
{
    struct shortfall tightest = {NULL, device_footprint(device), device->own_limit_bytes};
    EACH_SHARE(share, device)
    {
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

/* `held` is never below `settled`, so it rises first and falls last. */
void shares_settle(struct device *device, uint64_t reserved_bytes, uint64_t charged_bytes)
{
    EACH_SHARE(share, device)
    {
        if (UNLIKELY(charged_bytes > reserved_bytes))
            atomic_fetch_add(&share->own->held_bytes, charged_bytes - reserved_bytes);
        atomic_fetch_add(&share->own->settled_bytes, charged_bytes);
        if (UNLIKELY(charged_bytes < reserved_bytes))
            atomic_fetch_sub(&share->own->held_bytes, reserved_bytes - charged_bytes);
    }
}

void shares_refund(struct device *device, uint64_t bytes)
{
    EACH_SHARE(share, device)
    {
        atomic_fetch_sub(&share->own->settled_bytes, bytes);
        atomic_fetch_sub(&share->own->held_bytes, bytes);
    }
}

__attribute__((noinline)) static void raise_shared_peak(const struct share *share)
{
    if (counter_raise(&share->entry->peak_bytes, settled_by_the_living(share)))
        atomic_store(&share->entry->overhead_at_peak_bytes,
                     ledger_sum(&share->cells[0].overhead_bytes, ledger_slots_used(share->ledger)));
}

bool shares_raise_peaks(struct device *device)
{
    EACH_SHARE(share, device)
    if (UNLIKELY(settled(share) > atomic_load(&share->entry->peak_bytes)))
        raise_shared_peak(share);
    uint64_t footprint_bytes = device_footprint(device);
    if (!counter_raise(&device->peak_bytes, footprint_bytes))
        return false;
    EACH_SHARE(share, device)
    counter_raise(&share->own->peak_bytes, footprint_bytes);
    return true;
}

bool shares_await_the_dead(const struct device *device)
{
    bool recent = false;
    EACH_SHARE(share, device)
    {
        ledger_reap(share->file, share->index);
        uint64_t reaped_ns = atomic_load(&share->ledger->reaped_ns);
        recent |= reaped_ns && sys_now_ns() - reaped_ns < LATE_RETURN_NS;
    }
    return recent;
}
