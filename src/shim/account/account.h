/* Reserve, call, settle: the one path that every allocating hook takes. */
#pragma once

#include "shim/base/table.h"
#include "shim/driver/driver.h"
#include "shim/state/charges.h"
#include "shim/state/process.h"
#include "shim/watch/inject.h"

/* Whether this process's last act was a refused request. */
HIDDEN_EXTERN atomic_bool account_left_refused;

/* Under the charges' lock: addresses whose records are out while the driver frees them. */
HIDDEN_EXTERN uint64_t account_frees_pending;

cu_result account_inject(struct request *request);

/* Starts a request, and gives the fault rules their turn. Anything but CU_OK is the hook's result.
 * With no device the request is not ours to count, and nothing else may be called for it. */
static inline cu_result account_begin(struct request *request, const char *api,
                                      struct device *device, uint64_t bytes)
{
    request->event = (struct event){api, guest_thread.runtime_api, device, bytes, SPACE_ADDRESS, 0};
    request->reserved_bytes = 0;
    guest_thread.driver_was_asked = true;
    return UNLIKELY(inject_enabled) && device ? account_inject(request) : CU_OK;
}

/* Raises the reservation to `bytes`; 0 asks only that nothing be over its limit. Before failing it
 * collects what the driver has freed unseen, and waits out other members' reservations. */
bool account_reserve(struct request *request, uint64_t bytes);

/* Ends a request that account_reserve turned down. Returns CU_OUT_OF_MEMORY. */
cu_result account_refuse(struct request *request);

/* After the driver has failed a request: whether to call it again. If not, the request is over. */
bool account_should_retry(struct request *request, cu_result result, unsigned attempt);

/* Makes the driver call, again if that may help. After any result but CU_OK the request is over. */
#define ACCOUNT_CALL(request, call)                                                  \
    ({                                                                               \
        cu_result outcome;                                                           \
        guest_thread.pending_device = (request)->event.device;                       \
        guest_thread.pending_bytes = (request)->reserved_bytes;                      \
        for (unsigned attempt = 0; UNLIKELY((outcome = (call)) != CU_OK); attempt++) \
            if (!account_should_retry(request, outcome, attempt))                    \
                break;                                                               \
        guest_thread.pending_bytes = 0;                                              \
        outcome;                                                                     \
    })

/* Gives back what was reserved for a driver call from which this thread will never return. */
void account_abandon_thread(void);

/* Ends a request that was granted, and that added `footprint_bytes`, at most its reservation. */
void account_grant(struct request *request, enum event_space space, uint64_t key,
                   uint64_t footprint_bytes);

/* Ends a request for which the host has no memory to keep a record. Returns CU_OUT_OF_MEMORY. */
cu_result account_abandon(struct request *request);

/* After the driver has freed an allocation. */
void account_release(struct device *device, enum event_space space, uint64_t key, uint64_t bytes,
                     uint64_t footprint_bytes);

/* Tells the trace, the log and the warning level of a change made with charges_follow. */
void account_announce_footprint(struct device *device);

enum collect_effort {
    COLLECT_SOME, /* in a time that does not grow with the number of exported handles */
    COLLECT_ALL,
    COLLECT_AND_TRIM, /* pools first give back idle memory, as before the driver says it is out */
};

/* What accounting needs of the modules above it, never on the steady path. life.c sets these before
 * any hook runs, and a forked child keeps them. */
struct account_callbacks {
    void (*collect)(enum collect_effort effort);
    void (*release_stale)(const struct entry *record); /* an address that was freed unseen */
    void (*on_new_peak)(struct device *device);
};

HIDDEN_EXTERN struct account_callbacks account_callbacks;

/* Refunds what the driver has freed since we last looked. */
static inline void account_collect(enum collect_effort effort)
{
    account_callbacks.collect(effort);
}

void account_clear_refused(void);

/* Passes on the result of freeing what we had no record of. A failure may be a second free. */
cu_result account_unknown_free(const char *api, uint64_t key, cu_result result);

/* account_grant and account_release in two halves each, for a caller that has the charges' lock for
 * its own records: the first under the lock, the second after it. */

void account_finish_unusual_grant(struct request *request, bool is_past_a_peak);

/* Follows charges_unsettle_locked. The bytes stay reserved until the trace has the free, or it
 * could show them taken again while they were still held. */
void account_finish_release(const struct event *event, uint64_t footprint_bytes);

HOT void account_book_grant(struct request *request, uint64_t footprint_bytes)
{
    struct device *device = request->event.device;
    request->reserved_bytes -= footprint_bytes;
    charges_settle_locked(device, footprint_bytes);
    charges_add_locked(&process_tally.allocations, 1);
    uint64_t requested_bytes =
        charges_add_locked(&device->charges[0].own->requested_bytes, request->event.bytes);
    if (UNLIKELY(requested_bytes > atomic_load(&device->peak_requested_bytes)))
        atomic_store(&device->peak_requested_bytes, requested_bytes);
}

HOT void account_finish_grant(struct request *request, uint64_t key)
{
    struct device *device = request->event.device;
    /* This is also the fence between settling our bytes and reading the others' for the peak. */
    uint32_t slots = 0;
    FOR_CHARGES(charge, device, {
        struct ledger *ledger = charge->ledger;
        atomic_fetch_add(&ledger->totals.allocations, 1);
        slots |= atomic_load(&ledger->head.slots_used);
    });
    if (UNLIKELY(request->reserved_bytes))
        charges_unreserve(device, request->reserved_bytes);
    bool is_past_a_peak = charges_are_past_a_peak(device, slots != 1);
    if (UNLIKELY(is_past_a_peak || process_is_watched || atomic_load(&account_left_refused))) {
        request->event.key = key;
        account_finish_unusual_grant(request, is_past_a_peak);
    }
}

/* The whole of a release, under the lock, unless process_is_watched. */
HOT void account_book_release(struct device *device, uint64_t bytes, uint64_t footprint_bytes)
{
    charges_add_locked(&device->charges->own->requested_bytes, -bytes);
    if (LIKELY(footprint_bytes))
        charges_refund_locked(device, footprint_bytes);
}

/* account_reserve's first attempt, for a request that has reserved nothing yet. */
HOT bool account_try_reserve(struct request *request, uint64_t bytes)
{
    if (UNLIKELY(process_is_watched || !charges_try_reserve(request->event.device, bytes)))
        return false;
    request->reserved_bytes = bytes;
    return true;
}
