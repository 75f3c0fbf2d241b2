#include "cli/trial/scheduler.h"

#include "cli/process/awake.h"
#include "cli/process/host.h"
#include "common/sys.h"

#include <sys/param.h>

/* A later trial may need more host memory than any so far. */
#define HOST_MARGIN 1.25
#define CROWDED_SHARE 0.05
#define HOST_LOOK_NS (200 * MS_NS)

bool scheduler_would_share_ledger(const struct guard_options *guard)
{
    const struct span *text = guard->settings.text;
    return text[SETTING_JOB].length || text[SETTING_GROUP].length || text[SETTING_WITHIN].length;
}

size_t scheduler_default_most(const struct guard_options *guard)
{
    const struct writes_options *writes = &guard->writes;
    bool are_apart = guard->sim && !writes->uploads && !(writes->through && *writes->through) &&
                     !layer_is_inherited() && !scheduler_would_share_ledger(guard);
    return are_apart ? MIN(host_processors(), SCHEDULER_MOST_BY_DEFAULT) : 1;
}

bool scheduler_has_room(struct scheduler *scheduler, struct error *why_held)
{
    size_t running = scheduler->pool.count;
    uint64_t now_bytes = host_available_bytes();
    *why_held->message = '\0';
    if (!running) {
        scheduler->host_bytes = now_bytes;
        return true;
    }
    /* Until a trial has ended, nothing says what one needs. */
    uint64_t shares = scheduler->is_by_default ? scheduler->trial_processes : 1;
    if (!scheduler->trial_bytes || (running + 1) * shares > scheduler->most)
        return false;
    double need_bytes = HOST_MARGIN * (double)scheduler->trial_bytes;
    if ((double)(running + 1) * need_bytes <= (double)scheduler->host_bytes)
        return need_bytes <= (double)now_bytes;
    scheduler->most = running;
    error_set(why_held, "a trial takes %s of the host's memory, and %s is available",
              size_text(scheduler->trial_bytes).text, size_text(scheduler->host_bytes).text);
    return false;
}

void scheduler_prepare(const struct scheduler *scheduler, struct trial_run *run, bool starts_cold)
{
    run->warm = starts_cold ? NULL : scheduler->warm;
    run->is_weighed = scheduler->most > 1;
}

/* Whether the trials that run have all but used up the host's memory. It looks now and then. */
static bool is_crowded(struct scheduler *scheduler)
{
    if (scheduler->host_bytes == UINT64_MAX || awake_now_ns() - scheduler->looked_ns < HOST_LOOK_NS)
        return false;
    scheduler->looked_ns = awake_now_ns();
    return (double)host_available_bytes() < CROWDED_SHARE * (double)scheduler->host_bytes;
}

static struct trial_run *await_a_trial(struct scheduler *scheduler, const struct workload *workload)
{
    struct pool *pool = &scheduler->pool;
    struct trial_run *over = NULL;
    while (pool->count && !(over = pool_turn(pool))) {
        if (workload->follow)
            workload->follow(workload->context);
        if (pool->count > 1 && is_crowded(scheduler)) {
            pool->runs[pool->count - 1]->must_stop = true;
            workload->give_way(workload->context, pool->runs[pool->count - 1]);
        }
        warm_poll(scheduler->warm);
    }
    warm_poll(scheduler->warm);
    return over;
}

void scheduler_run(struct scheduler *scheduler, const struct workload *workload)
{
    while (workload->fill(workload->context)) {
        struct trial_run *over = await_a_trial(scheduler, workload);
        if (!over)
            continue;
        scheduler->trial_bytes = MAX(MAX(scheduler->trial_bytes, over->child.host_bytes), 1);
        scheduler->trial_processes = MAX(MAX(scheduler->trial_processes, over->seen.workers), 1);
        workload->take_in(workload->context, over);
    }
    warm_close(scheduler->warm);
    scheduler->warm = NULL;
}
