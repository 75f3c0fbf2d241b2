/* Reserve, call, settle: the one path that every allocating hook takes. */
#pragma once

#include "shim/debug/inject.h"
#include "shim/driver.h"
#include "shim/event.h"
#include "shim/guest.h"
#include "shim/shares.h"

struct request {
    struct event event;
    uint64_t reserved_bytes;
    uint64_t needed_bytes;      /* the footprint that did not fit */
    struct shortfall shortfall; /* and where it did not */
};

/* Whether this process's last act was a refused request. */
extern atomic_bool account_left_refused;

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
        for (unsigned attempt = 0; UNLIKELY((outcome = (call)) != CU_OK); attempt++) \
            if (!account_should_retry(request, outcome, attempt))                    \
                break;                                                               \
        outcome;                                                                     \
    })

/* Ends a request that was granted, and that added `footprint_bytes`. */
void account_grant(struct request *request, enum event_space space, uint64_t key,
                   uint64_t footprint_bytes);

/* Ends a request for which the host has no memory to keep a record. Returns CU_OUT_OF_MEMORY. */
cu_result account_abandon(struct request *request);

/* After the driver has freed an allocation. */
void account_release(struct device *device, enum event_space space, uint64_t key, uint64_t bytes,
                     uint64_t footprint_bytes);

/* Follows a footprint that changed with no request, whatever the limit. Safe under any lock. */
void account_follow(struct device *device, uint64_t old_bytes, uint64_t new_bytes);

/* Tells the trace, the log and the warning level of such a change. */
void account_announce_footprint(struct device *device);

/* Refunds what the driver has freed since we last looked. With `trim`, pools first give back their
 * idle memory, as the driver has them do before it reports that it is out. */
void account_collect(bool trim);

void account_clear_refused(void);

/* For a hook that will end its request under a lock, where loading the unwinder could deadlock. */
void account_before_lock(void);

/* Passes on the result of freeing what we had no record of. A failure may be a second free. */
cu_result account_unknown_free(const char *api, uint64_t key, cu_result result);

/* For the line at exit. */
struct account_counts {
    counter allocations, refusals, driver_refusals, injected;
};

extern struct account_counts account_counts;
