#include "shim/reserve/ballast.h"

#include "common/sys.h"
#include "shim/base/dl.h"
#include "shim/base/thread.h"
#include "shim/reserve/chunks.h"
#include "shim/state/charges.h"
#include "shim/state/group_reserve.h"
#include "shim/state/late_return.h"
#include "shim/state/process.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define WATCH_INTERVAL_NS (100 * MS_NS)
/* How long a member waits for the holder, which may be stopped. */
#define HAND_OVER_PATIENCE_NS (250 * MS_NS)
#define RELEASE_PATIENCE_NS (2 * SECOND_NS)
/* How long memory released for a retry stays released. */
#define RETRY_WINDOW_NS SECOND_NS
/* At the start, a sibling's context may be on the card and not yet in the ledger. */
#define START_PATIENCE_NS (300 * MS_NS)
/* Pools and contexts take more than was asked for. */
#define RETRY_MARGIN_BYTES (64 * MIB)

enum {
    RETRIES = 3
};

struct ballast {
    struct device *device;
    const struct charge *job;
    atomic_bool is_busy; /* one thread has what follows; others wait a bounded time, if at all */
    uint64_t ceiling_bytes, ceiling_until_ns;
    struct chunks chunks;
};

static PER_PROCESS _Atomic(struct ballast *) ballasts[LEDGER_DEVICES];
static PER_PROCESS atomic_bool started[LEDGER_DEVICES];
static PER_PROCESS atomic_bool stopping;
static PER_PROCESS atomic_int resizing;

/* The innermost job with a limit on this device, or NULL. */
static const struct charge *reserving_job(const struct device *device)
{
    for (EACH_CHARGE(charge, device)) {
        if (!charge->is_group && charge->job_limit_bytes != LIMIT_NONE)
            return charge;
    }
    return NULL;
}

static bool is_holder(const struct charge *job)
{
    return atomic_load(&job->entry->ballast_slot) == (uint32_t)job->file->slot + 1;
}

/* Also clears dead members, whose memory is then the job's to hold again. */
static bool try_to_hold(const struct charge *job)
{
    uint32_t nobody = 0;
    charge_reap(job);
    atomic_compare_exchange_strong(&job->entry->ballast_slot, &nobody,
                                   (uint32_t)job->file->slot + 1);
    return is_holder(job);
}

static uint64_t unspent_bytes(const struct device *device)
{
    uint64_t least = SIZE_MAX_BYTES;
    for (EACH_CHARGE(charge, device))
        least = lesser(least, excess(charge_limit(charge), CHARGE_TOTAL(charge, held_bytes)));
    return least & ~(PAGE_BYTES - 1);
}

static uint64_t target_bytes(struct ballast *ballast)
{
    uint64_t wanted_bytes = atomic_exchange(&ballast->job->entry->ballast_wanted_bytes, 0);
    if (wanted_bytes) {
        ballast->ceiling_bytes = excess(ballast->device->ballast_bytes, wanted_bytes);
        ballast->ceiling_until_ns = sys_now_ns() + RETRY_WINDOW_NS;
    } else if (ballast->ceiling_until_ns && sys_now_ns() > ballast->ceiling_until_ns) {
        ballast->ceiling_until_ns = 0;
    }
    uint64_t bytes = unspent_bytes(ballast->device);
    if (ballast->ceiling_until_ns && ballast->ceiling_bytes < bytes)
        bytes = ballast->ceiling_bytes;
    if (bytes <= ballast->device->ballast_bytes)
        return bytes;
    /* Growth is published and then checked, so a sibling that reserves meanwhile waits for us. */
    atomic_store(&ballast->job->entry->ballast_bytes, bytes);
    return lesser(bytes, unspent_bytes(ballast->device));
}

/* For the holder: holds what it should. CU_NOT_READY if another thread is at it. */
static cu_result rebalance(struct ballast *ballast)
{
    cu_result result = CU_OK;
    if (atomic_exchange(&ballast->is_busy, true))
        return CU_NOT_READY;
    atomic_fetch_add(&resizing, 1);
    if (!atomic_load(&stopping))
        result = chunks_resize(&ballast->chunks, target_bytes(ballast));
    atomic_fetch_sub(&resizing, 1);
    atomic_store(&ballast->job->entry->ballast_bytes, ballast->device->ballast_bytes);
    for (EACH_CHARGE(charge, ballast->device))
        if (!charge->is_group)
            atomic_store(&charge->own->ballast_bytes, ballast->device->ballast_bytes);
    atomic_store(&ballast->is_busy, false);
    return result;
}

static void *watch(void *argument)
{
    struct ballast *ballast = argument;
    _Atomic uint32_t *bell = &ballast->job->entry->ballast_bell;
    guest_thread.state = GUEST_INSIDE;
    prctl(PR_SET_NAME, "bsguard-reserve");
    /* The host must not unload the driver under us. Here, its dlerror is not disturbed. */
    dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    while (!atomic_load(&stopping)) {
        if (!try_to_hold(ballast->job)) {
            sys_sleep(WATCH_INTERVAL_NS);
            continue;
        }
        uint32_t rung = atomic_load(bell);
        rebalance(ballast);
        syscall(SYS_futex, bell, FUTEX_WAIT, rung, &(struct timespec){0, WATCH_INTERVAL_NS}, NULL,
                0);
    }
    return NULL;
}

static void start_watching(struct ballast *ballast)
{
    if ((errno = thread_start(watch, ballast)))
        process_fail("BSGUARD_RESERVE=1: cannot start a thread: %m; run without it");
    /* Handlers run last first, so this stops the thread before the driver's own handlers run. */
    atexit(ballast_stop);
}

static void take_or_fail(struct ballast *ballast)
{
    struct device *device = ballast->device;
    uint64_t deadline_ns = sys_now_ns() + START_PATIENCE_NS;
    cu_result result;
    bool is_last = false;
    while (
        (result = rebalance(ballast)) == CU_OUT_OF_MEMORY &&
        (sys_now_ns() < deadline_ns ||
         late_return_await(device, excess(unspent_bytes(device), device->ballast_bytes), &is_last)))
        sys_sleep(20 * MS_NS);
    if (result == CU_OUT_OF_MEMORY)
        process_fail("BSGUARD_RESERVE=1: cannot reserve %s on device %d: the card has room for "
                     "about %s; lower BSGUARD_LIMIT, or wait for its other users",
                     size_text(ballast->job->job_limit_bytes).text, device->ordinal,
                     size_text(device->ballast_bytes + device_footprint(device)).text);
    if (result != CU_OK)
        process_fail("BSGUARD_RESERVE=1: cuMemCreate failed on device %d with error %d; run "
                     "without it",
                     device->ordinal, result);
}

void ballast_start(struct device *device)
{
    const struct charge *job = reserving_job(device);
    if (!job || atomic_exchange(&started[device->index], true))
        return;
    struct ballast *ballast = calloc(1, sizeof *ballast);
    if (!ballast)
        process_fail("BSGUARD_RESERVE=1: the host has no memory left");
    ballast->device = device;
    ballast->job = job;
    chunks_init(&ballast->chunks, device, job->job_limit_bytes);
    group_reserve_make(device, job);
    if (try_to_hold(job))
        take_or_fail(ballast);
    atomic_store(&ballasts[device->index], ballast);
    start_watching(ballast);
}

/* Has the holder, in this process or another, come down to the unspent limit and `most_bytes`. */
static void ask_holder(const struct device *device, const struct charge *job, uint64_t most_bytes,
                       uint64_t patience_ns)
{
    struct ballast *own = atomic_load(&ballasts[device->index]);
    if (own && own->job == job && is_holder(job) && rebalance(own) != CU_NOT_READY)
        return;
    atomic_fetch_add(&job->entry->ballast_bell, 1);
    syscall(SYS_futex, &job->entry->ballast_bell, FUTEX_WAKE, 1, NULL, NULL, 0);
    uint64_t deadline_ns = sys_now_ns() + patience_ns;
    for (unsigned round = 1; sys_now_ns() < deadline_ns; round++) {
        uint64_t held_bytes = job->entry->ballast_bytes;
        if (held_bytes <= most_bytes && held_bytes <= unspent_bytes(device))
            break;
        if (round % 32 == 0) /* the holder may have died */
            charge_reap(job);
        sys_sleep(MS_NS / 10);
    }
}

void ballast_hand_over(struct device *device)
{
    const struct charge *job = reserving_job(device);
    if (job && atomic_load(&job->entry->ballast_slot))
        ask_holder(device, job, SIZE_MAX_BYTES, HAND_OVER_PATIENCE_NS);
}

bool ballast_release_for_retry(struct device *device, uint64_t bytes, unsigned attempt)
{
    if (attempt >= RETRIES)
        return false;
    bool worth_retrying = false;
    /* An enclosing job's reserve is ours to use too. */
    for (EACH_CHARGE(job, device)) {
        if (!atomic_load(&job->entry->ballast_slot))
            continue;
        uint64_t held_bytes = job->entry->ballast_bytes;
        uint64_t wanted_bytes = round_to_pages((bytes + RETRY_MARGIN_BYTES) << (2 * attempt));
        counter_raise(&job->entry->ballast_wanted_bytes, wanted_bytes);
        ask_holder(device, job, excess(held_bytes, wanted_bytes), RELEASE_PATIENCE_NS);
        /* Another process may have been in the middle of a hand-over when the call failed. */
        worth_retrying |= job->entry->ballast_bytes < held_bytes || (!attempt && !is_holder(job));
    }
    return worth_retrying;
}

/* The wait is bounded, because a signal handler may call exit() in the middle of a resize. */
void ballast_stop(void)
{
    if (atomic_exchange(&stopping, true))
        return;
    uint64_t deadline_ns = sys_now_ns() + RELEASE_PATIENCE_NS;
    while (atomic_load(&resizing) && sys_now_ns() < deadline_ns)
        sys_sleep(MS_NS);
}
