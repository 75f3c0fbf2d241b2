#include "shim/memory/gauge.h"

#include "common/sys.h"
#include "shim/state/turn.h"

#define STEP_BYTES (32 * MIB)
#define TURN_NS (50 * MS_NS)
#define BUSY_WAIT_NS (MS_NS / 10)

/* Held for arithmetic only. */
static PER_PROCESS struct lock lock;
static PER_PROCESS counter turn_count;

static THREAD_LOCAL struct visit {
    struct gauge *gauge;
    uint64_t turn, claimed_bytes;
    unsigned shared_turns; /* for turn_give */
} visit;

bool gauge_try_start(struct gauge *gauge, struct device *device,
                     uint64_t (*read)(struct gauge *, uint64_t))
{
    lock_take(&lock);
    bool is_idle = !gauge->charged_bytes && !gauge->request_count;
    if (is_idle) {
        gauge->device = device;
        if (!gauge->read) /* a thread that found the gauge in its last life may be calling it */
            gauge->read = read;
        gauge->version++;
    }
    lock_give(&lock);
    return is_idle;
}

/* Returns with the lock held, and a size that is no older than what is charged. The size can go
 * down and up again between two readings, so one that found the charge right also outdates those
 * that disagree. Those that agree stand, or threads that poll would keep each other reading. */
static uint64_t read_and_lock(struct gauge *gauge, uint64_t likely_growth_bytes)
{
    for (;;) {
        uint64_t version = gauge->version, match_count = gauge->match_count;
        uint64_t bytes = gauge->read(gauge, gauge->charged_bytes + likely_growth_bytes);
        lock_take(&lock);
        if (version == gauge->version &&
            (bytes == gauge->charged_bytes || match_count == gauge->match_count))
            return bytes;
        lock_give(&lock);
    }
}

void gauge_follow(struct gauge *gauge)
{
    uint64_t bytes = read_and_lock(gauge, 0), old_bytes = gauge->charged_bytes;
    struct device *device = gauge->device;
    bool changes = bytes < old_bytes || (bytes > old_bytes && !gauge->request_count);
    gauge->match_count += bytes == old_bytes;
    if (changes) {
        gauge->charged_bytes = bytes;
        gauge->version++;
        if (bytes > old_bytes) {
            charges_follow(device, old_bytes, bytes);
        } else {
            charges_lock();
            charges_unsettle_locked(device, old_bytes - bytes);
            charges_unlock();
        }
    }
    lock_give(&lock);
    if (changes)
        account_announce_footprint(device);
    if (bytes < old_bytes) /* only now, for the trace's sake, as in account_finish_release */
        charges_unreserve(device, old_bytes - bytes);
}

static void take_turn(struct gauge *gauge, uint64_t own_turn)
{
    uint64_t awaited = 0, since_ns = 0;
    for (uint64_t turn = 0; !atomic_compare_exchange_strong(&gauge->turn, &turn, own_turn);) {
        uint64_t now_ns = sys_now_ns();
        if (turn != awaited)
            awaited = turn, since_ns = now_ns;
        if (now_ns - since_ns > TURN_NS)
            continue; /* expecting the one that has lasted */
        if (now_ns - since_ns < BUSY_WAIT_NS)
            syscall(SYS_sched_yield);
        else
            sys_sleep(BUSY_WAIT_NS);
        turn = 0;
    }
}

void gauge_enter(struct gauge *gauge)
{
    visit = (struct visit){gauge, ++turn_count, 0, 0};
    take_turn(gauge, visit.turn);
    gauge_follow(gauge);
    lock_take(&lock);
    gauge->request_count++;
    lock_give(&lock);
}

bool gauge_is_entered(const struct gauge *gauge)
{
    return visit.gauge == gauge;
}

static void claim_locked(uint64_t bytes)
{
    visit.gauge->claimed_bytes += bytes - visit.claimed_bytes;
    visit.claimed_bytes = bytes;
}

void gauge_abandon_thread(void)
{
    struct gauge *gauge = visit.gauge;
    if (!gauge)
        return;
    lock_take(&lock);
    claim_locked(0);
    gauge->request_count--;
    gauge->version++;
    lock_give(&lock);
    atomic_compare_exchange_strong(&gauge->turn, &visit.turn, 0);
    turn_give(gauge->device, visit.shared_turns);
    visit.gauge = NULL;
}

void gauge_leave(void)
{
    struct gauge *gauge = visit.gauge;
    gauge_abandon_thread();
    gauge_follow(gauge);
}

static bool claim_and_reserve(struct request *request, uint64_t bytes)
{
    lock_take(&lock);
    claim_locked(bytes);
    lock_give(&lock);
    return account_reserve(request, bytes);
}

static uint64_t round_to_steps(uint64_t bytes)
{
    return (round_to_pages(bytes) + STEP_BYTES - 1) & -STEP_BYTES;
}

bool gauge_reserve(struct request *request, uint64_t idle_bytes)
{
    struct device *device = request->event.device;
    uint64_t most_bytes = round_to_steps(request->event.bytes);
    uint64_t least_bytes = round_to_steps(excess(request->event.bytes, idle_bytes));
    bool is_shared = false;
    for (EACH_CHARGE(charge, device))
        is_shared |= charge_is_contested(charge);
    if (!claim_and_reserve(request, least_bytes))
        return false;
    if (!is_shared || least_bytes == most_bytes)
        return true;
    if (!process_settings.reserve && charges_try_reserve(device, most_bytes - least_bytes))
        request->reserved_bytes = most_bytes;
    else
        visit.shared_turns = turn_take(device);
    return true;
}

bool gauge_has_grown(struct gauge *gauge)
{
    bool has_grown = read_and_lock(gauge, 0) > gauge->charged_bytes;
    lock_give(&lock);
    return has_grown;
}

/* While we wait for room, another request may pay for part of the growth, so a refusal stands only
 * if as much is still due. */
bool gauge_settle(struct request *request, uint64_t *growth_bytes)
{
    struct gauge *gauge = visit.gauge;
    for (uint64_t refused_bytes = UINT64_MAX;;) {
        uint64_t bytes = read_and_lock(gauge, visit.claimed_bytes);
        bytes = excess(bytes, gauge->charged_bytes);
        uint64_t due_bytes = excess(bytes, gauge->claimed_bytes - visit.claimed_bytes);
        if (due_bytes <= request->reserved_bytes) {
            *growth_bytes = lesser(bytes, request->reserved_bytes);
            break;
        }
        lock_give(&lock);
        if (due_bytes >= refused_bytes)
            return false;
        if (!claim_and_reserve(request, due_bytes))
            refused_bytes = due_bytes;
    }
    charges_lock();
    charges_settle_locked(gauge->device, *growth_bytes);
    charges_unlock();
    request->reserved_bytes -= *growth_bytes;
    gauge->charged_bytes += *growth_bytes;
    gauge->version++;
    claim_locked(0);
    lock_give(&lock);
    return true;
}
