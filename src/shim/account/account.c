#include "shim/account/account.h"

#include "common/sys.h"
#include "shim/base/log.h"
#include "shim/reserve/ballast.h"
#include "shim/state/late_return.h"
#include "shim/watch/evidence.h"
#include "shim/watch/summary.h"
#include "shim/watch/trace.h"
#include "shim/watch/warnings.h"

/* How long a request that fits waits for other members' driver calls. One may be stopped. */
#define CONTENTION_PATIENCE_NS (2 * SECOND_NS)

enum {
    LATE_RETURN_TRIES = 200,
    OVERTAKEN_FREE_TRIES = 1000,
};

struct account_callbacks account_callbacks;
PER_PROCESS atomic_bool account_left_refused;
PER_PROCESS uint64_t account_frees_pending;

static void log_and_warn(enum event_kind kind, const struct event *event)
{
    if (log_level == LOG_DEBUG)
        summary_log_event(kind, event);
    if (amount_is_set(process_settings.warn))
        warnings_check(event->device);
}

static void announce(enum event_kind kind, const struct event *event)
{
    if (trace_enabled)
        trace_record(kind, event);
    if (kind == EVENT_GRANTED || kind == EVENT_FOOTPRINT)
        evidence_record(kind, event);
    log_and_warn(kind, event);
}

static void unreserve(struct request *request)
{
    charges_unreserve(request->event.device, request->reserved_bytes);
    request->reserved_bytes = 0;
}

static cu_result end_refused(struct request *request, enum event_kind kind)
{
    unreserve(request);
    evidence_refused(kind, request);
    if (!atomic_exchange(&account_left_refused, true))
        process_count(left_refused, 1);
    announce(kind, &request->event);
    summary_explain(kind, request);
    return CU_OUT_OF_MEMORY;
}

void account_clear_refused(void)
{
    if (atomic_exchange(&account_left_refused, false))
        process_count(left_refused, -1);
}

void account_abandon_thread(void)
{
    if (guest_thread.pending_bytes)
        charges_unreserve(guest_thread.pending_device, guest_thread.pending_bytes);
    guest_thread.pending_bytes = 0;
}

cu_result account_unknown_free(const char *api, uint64_t key, cu_result result)
{
    if (result != CU_OK && result != CU_SHUTTING_DOWN && key && trace_enabled)
        trace_record(EVENT_BAD_FREE, &(struct event){.api = api, .key = key});
    return result;
}

cu_result account_inject(struct request *request)
{
    if (inject_room(request->event.device) != LIMIT_NONE)
        account_collect(COLLECT_ALL);
    if (!inject_should_fail(&request->event))
        return CU_OK;
    atomic_fetch_add(&process_tally.injected, 1);
    process_count(injected, 1);
    return end_refused(request, EVENT_INJECTED);
}

cu_result account_refuse(struct request *request)
{
    atomic_fetch_add(&process_tally.refusals, 1);
    process_count(refusals, 1);
    for (EACH_LEDGER(file))
        atomic_fetch_add(&file->ledger->slots[file->slot].refusals, 1);
    return end_refused(request, EVENT_REFUSED);
}

cu_result account_abandon(struct request *request)
{
    unreserve(request);
    log_warn("the host has no memory left for the record of a %s, so it fails", request->event.api);
    return CU_OUT_OF_MEMORY;
}

static bool fits_beside_settled(struct request *request, uint64_t bytes)
{
    struct shortfall *tightest = &request->shortfall;
    *tightest = charges_tightest(request->event.device);
    return tightest->limit_bytes == LIMIT_NONE ||
           tightest->used_bytes + bytes <= tightest->limit_bytes;
}

/* Holds nothing while it waits, or two such requests could wait for each other. */
static bool reserve_patiently(struct request *request, uint64_t bytes)
{
    unreserve(request);
    request->needed_bytes = bytes;
    uint64_t deadline_ns = sys_now_ns() + CONTENTION_PATIENCE_NS;
    for (unsigned collected = 0, round = 0;;) {
        if (!fits_beside_settled(request, bytes)) {
            if (collected == 2)
                return false;
            account_collect(collected++ ? COLLECT_AND_TRIM : COLLECT_ALL);
            continue;
        }
        /* With nothing to reserve, other members' reservations are no obstacle. */
        if (!bytes || charges_try_reserve(request->event.device, bytes))
            return true;
        uint64_t now_ns = sys_now_ns();
        if (now_ns > deadline_ns)
            return false;
        /* The clock's low bits are the jitter that keeps racers from meeting again. */
        round += round < 8;
        sys_sleep(now_ns * UINT64_C(0x9e3779b97f4a7c15) % (UINT64_C(10007) << round));
    }
}

bool account_reserve(struct request *request, uint64_t bytes)
{
    struct device *device = request->event.device;
    if (!charges_try_reserve(device, bytes - request->reserved_bytes) &&
        !reserve_patiently(request, bytes))
        return false;
    request->reserved_bytes = bytes;
    if (UNLIKELY(process_settings.reserve))
        ballast_hand_over(device);
    return true;
}

bool account_should_retry(struct request *request, cu_result result, unsigned attempt)
{
    struct device *device = request->event.device;
    if (result != CU_OUT_OF_MEMORY) {
        unreserve(request);
        return false;
    }
    if (request->event.bytes <= device->total_bytes) {
        if (process_settings.reserve &&
            ballast_release_for_retry(device, round_to_pages(request->event.bytes), attempt))
            return true;
        static THREAD_LOCAL bool was_last;
        was_last &= attempt > 0;
        if (attempt < LATE_RETURN_TRIES &&
            late_return_await(device, request->event.bytes, &was_last))
            return true;
    }
    atomic_fetch_add(&process_tally.driver_refusals, 1);
    process_count(driver_refusals, 1);
    end_refused(request, EVENT_DRIVER_REFUSED);
    return false;
}

static bool has_frees_pending(void)
{
    charges_lock();
    bool any = account_frees_pending;
    charges_unlock();
    return any;
}

/* Within a page or a pool, the driver can give out again what another thread has freed and has yet
 * to trace. More is then requested than is held, and that free must go into the trace first. */
static void await_overtaken_frees(const struct device *device)
{
    for (unsigned tries = 0;
         tries < OVERTAKEN_FREE_TRIES &&
         device_requested(device) > device->charges[0].own->held_bytes && has_frees_pending();
         tries++)
        sys_sleep(MS_NS / 20);
}

void account_finish_unusual_grant(struct request *request, bool is_past_a_peak)
{
    struct device *device = request->event.device;
    if (atomic_load(&account_left_refused))
        account_clear_refused();
    bool is_own_peak = is_past_a_peak && charges_raise_peaks(device);
    if (trace_enabled)
        await_overtaken_frees(device);
    announce(EVENT_GRANTED, &request->event);
    if (is_own_peak)
        account_callbacks.on_new_peak(device);
}

void account_grant(struct request *request, enum event_space space, uint64_t key,
                   uint64_t footprint_bytes)
{
    request->event.space = space;
    charges_lock();
    account_book_grant(request, footprint_bytes);
    charges_unlock();
    account_finish_grant(request, key);
}

void account_finish_release(const struct event *event, uint64_t footprint_bytes)
{
    struct device *device = event->device;
    if (trace_enabled)
        trace_record(EVENT_FREED, event);
    charges_lock();
    charges_add_locked(&device->charges[0].own->requested_bytes, -event->bytes);
    charges_unlock();
    charges_unreserve(device, footprint_bytes);
    if (process_settings.reserve)
        ballast_hand_over(device);
    evidence_record(EVENT_FREED, event);
    log_and_warn(EVENT_FREED, event);
}

void account_release(struct device *device, enum event_space space, uint64_t key, uint64_t bytes,
                     uint64_t footprint_bytes)
{
    charges_lock();
    charges_unsettle_locked(device, footprint_bytes);
    charges_unlock();
    account_finish_release(
        &(struct event){.device = device, .bytes = bytes, .space = space, .key = key},
        footprint_bytes);
}

void account_announce_footprint(struct device *device)
{
    announce(EVENT_FOOTPRINT, &(struct event){.device = device});
}
