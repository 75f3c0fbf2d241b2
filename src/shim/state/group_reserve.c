#include "shim/state/group_reserve.h"

#include "common/sys.h"
#include "shim/state/charges.h"
#include "shim/state/process.h"

enum {
    PROMISE_TRIES = 6
};

/* A job is known by its ledger's file. A process in no job is known by its slot in the group. */
static uint64_t key_of(const struct charge *job, const struct charge *group)
{
    if (!job->file->inode)
        return (uint64_t)group->file->slot + 1;
    return sys_file_key(job->file->device, job->file->inode);
}

/* A promise that has passed its check, and is not merely on trial, is also in `limit_bytes`. */
static bool is_promised(const struct charge *group, uint64_t key, uint64_t bytes)
{
    for (uint32_t i = 0; i < ledger_slots_used(group->ledger); i++)
        if (group->cells[i].promise_key == key && group->cells[i].limit_bytes >= bytes)
            return true;
    return false;
}

static struct shortfall standing(const struct charge *group)
{
    uint64_t total_bytes = charge_total_limit(group);
    struct shortfall all = {group, charge_sum_over_cards(group, false, 0), total_bytes, true};
    return total_bytes && all.used_bytes > total_bytes
               ? all
               : (struct shortfall){group, charge_sum(group, false, 0), charge_limit(group), false};
}

/* Published and then checked, like a reservation. Two that race may both step back, and retry. */
static void promise_in(const struct device *device, const struct charge *job,
                       const struct charge *group)
{
    uint64_t bytes = job->job_limit_bytes, key = key_of(job, group);
    atomic_store(&group->entry->has_promises, true);
    atomic_store(&group->own->promise_key, key);
    struct shortfall now = {0};
    for (unsigned round = 0; round < PROMISE_TRIES; round++) {
        charge_reap(group);
        bool stands = is_promised(group, key, bytes);
        atomic_store(&group->own->promised_bytes, bytes);
        now = standing(group);
        /* Joining a job whose promise stands asks for nothing, even under a shrunken quota. */
        if (stands || now.used_bytes <= now.limit_bytes) {
            atomic_store(&group->own->limit_bytes, bytes);
            charges_end_leases();
            return;
        }
        atomic_store(&group->own->promised_bytes, 0);
        sys_sleep((MS_NS + sys_now_ns() % MS_NS) << round);
    }
    process_fail("BSGUARD_RESERVE=1: cannot reserve %s on device %d: group '%s' has %s of its %s "
                 "in use or reserved; lower BSGUARD_LIMIT, or wait for its other jobs",
                 size_text(bytes).text, device->ordinal, group->file->place.name,
                 size_text(now.is_total ? charge_sum_over_cards(group, false, 0)
                                        : charge_sum(group, false, key))
                     .text,
                 size_text(now.limit_bytes).text);
}

void group_reserve_make(const struct device *device, const struct charge *job)
{
    for (EACH_CHARGE(charge, device))
        if (charge->is_group)
            promise_in(device, job, charge);
}
