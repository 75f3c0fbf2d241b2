#include "shim/share/promise.h"

#include "common/ledger_slot.h"
#include "common/sys.h"
#include "shim/process.h"

enum {
    MOST_JOBS = 64, /* beyond these, a promise counts once for each of its job's processes */
    PROMISE_TRIES = 6,
};

struct job_use {
    uint64_t key, promised_bytes, used_bytes;
};

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The job `unpromised_key` counts as what it uses. */
static uint64_t total(const struct share *group, bool settled, uint64_t unpromised_key)
{
    struct job_use jobs[MOST_JOBS];
    unsigned job_count = 0;
    uint64_t sum = 0;
    const struct ledger_cell *cell = group->cells, *end = cell + ledger_slots_used(group->ledger);
    for (; cell < end; cell++) {
        struct job_use own = {cell->promise_key, cell->promised_bytes,
                              settled ? cell->settled_bytes : cell->held_bytes};
        if (!own.key || own.key == unpromised_key) {
            sum += own.used_bytes;
            continue;
        }
        unsigned i = 0;
        while (i < job_count && jobs[i].key != own.key)
            i++;
        if (i < job_count) {
            jobs[i].promised_bytes = greater(jobs[i].promised_bytes, own.promised_bytes);
            jobs[i].used_bytes += own.used_bytes;
        } else if (i < MOST_JOBS) {
            jobs[job_count++] = own;
        } else {
            sum += greater(own.promised_bytes, own.used_bytes);
        }
    }
    for (unsigned i = 0; i < job_count; i++)
        sum += greater(jobs[i].promised_bytes, jobs[i].used_bytes);
    return sum;
}

uint64_t promise_held(const struct share *group)
{
    return total(group, false, group->own->promise_key);
}

uint64_t promise_settled(const struct share *group)
{
    return total(group, true, group->own->promise_key);
}

/* A job is known by its ledger's file. A process in no job is known by its slot in the group. */
static uint64_t key_of(const struct share *job, const struct share *group)
{
    if (!job->file->inode)
        return (uint64_t)group->file->slot + 1;
    return UINT64_C(1) << 63 | (((uint64_t)job->file->device << 40) ^ job->file->inode);
}

/* Published and then checked, like a reservation. Two that race may both step back, and retry. */
static void promise_in(const struct device *device, const struct share *job,
                       const struct share *group)
{
    uint64_t bytes = job->job_limit_bytes, key = key_of(job, group);
    atomic_store(&group->entry->has_promises, true);
    atomic_store(&group->own->promise_key, key);
    for (unsigned round = 0; round < PROMISE_TRIES; round++) {
        ledger_reap(group->file, group->index);
        uint64_t before_bytes = total(group, false, 0);
        atomic_store(&group->own->promised_bytes, bytes);
        /* Joining a job whose promise stands asks for nothing, even under a shrunken quota. */
        if (total(group, false, 0) <= greater(*group->limit_bytes, before_bytes))
            return;
        atomic_store(&group->own->promised_bytes, 0);
        sys_sleep((MS_NS + sys_now_ns() % MS_NS) << round);
    }
    process_fail("BSGUARD_RESERVE=1: cannot reserve %s on device %d: group '%s' has %s of its %s "
                 "in use or reserved; lower BSGUARD_LIMIT, or wait for its other jobs",
                 size_text(bytes).text, device->ordinal, group->file->place.name,
                 size_text(promise_held(group)).text, size_text(*group->limit_bytes).text);
}

void promise_make(const struct device *device, const struct share *job)
{
    for (unsigned i = 0; i < device->share_count; i++)
        if (device->shares[i].file->place.kind == PLACE_GROUP)
            promise_in(device, job, &device->shares[i]);
}
