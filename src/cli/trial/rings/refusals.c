#include "cli/trial/rings/refusals.h"

#include "common/size.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LAUNCHES_IN_AN_UNKNOWN_STEP 50
/* A run with no optimizer may retry this often while its cache takes shape. */
#define WARM_UP_RETRIES 3
#define BURST_PER_PASS 3

static void name_neighbour(const struct ring_refusals *refusals, struct refusal_seen *out)
{
    char command[sizeof refusals->holder_command] = "", holder[64] = "";
    for (size_t i = 0; i + 1 < sizeof command && refusals->holder_command[i]; i++)
        command[i] =
            isprint((unsigned char)refusals->holder_command[i]) ? refusals->holder_command[i] : '?';
    if (refusals->holder_pid)
        snprintf(holder, sizeof holder, ", most of it process %u (%s)", refusals->holder_pid,
                 command);
    snprintf(out->neighbour, sizeof out->neighbour, "others held %.20s of the %s '%.64s'%s",
             size_text(refusals->others_bytes).text,
             refusals->place_kind == PLACE_GROUP ? "quota of group" : "limit of job",
             refusals->place_name, holder);
}

/* PyTorch's own libraries do without what is refused, as when a convolution takes another engine.
 * Only an error that reaches the program can change what the program does. */
static void count_unmet(const struct worker *worker, bool is_over, struct refusal_seen *out)
{
    const struct ring_refusals *refusals = &worker->levels.memory.refusals;
    const struct passes *passes = &worker->passes;
    if (passes->seen.ooms || passes->seen.sees_tensors) {
        out->unmet = out->unmet_rounds = passes->seen.ooms;
        out->first_unmet_bytes = passes->first_oom_bytes;
        return;
    }
    bool is_given_up =
        refusals->is_open &&
        (is_over || worker->launches.taken > refusals->launches + LAUNCHES_WITHIN_A_RETRY);
    out->unmet = refusals->unmet + is_given_up;
    out->unmet_rounds = refusals->unmet_rounds + is_given_up;
    out->first_unmet_bytes = refusals->unmet ? refusals->first_unmet_bytes
                             : is_given_up   ? refusals->bytes
                                             : 0;
}

static const struct ring_device *fullest_device(const struct ring_memory *memory)
{
    const struct ring_device *fullest = memory->devices;
    for (size_t i = 1; i < LEDGER_DEVICES; i++)
        if (memory->devices[i].peak_bytes > fullest->peak_bytes)
            fullest = &memory->devices[i];
    return fullest;
}

/* A few batches may be refused, the worst ones above all, and cost the run little. A burst does
 * cost it: one left cuDNN on engines that ran at half the speed on an H100. */
static bool recurs(const struct worker *worker)
{
    uint64_t count = worker->levels.memory.refusals.count, updates = worker->progress.updates;
    if (!updates)
        return excess(count, WARM_UP_RETRIES) >= MAX(1, excess(worker->unit.passes, 2) / 2);
    uint64_t refusals = excess(count, worker->warm_up.refusals);
    uint64_t passes = excess(worker->passes.seen.backward_passes, MAX(2, worker->warm_up.passes));
    uint64_t refused = excess(worker->refused_passes, worker->warm_up.refused_passes);
    return refusals >= MAX(2, excess(updates, 2) / 2) &&
           (2 * refused >= passes || refusals >= BURST_PER_PASS * passes);
}

void refusals_add(const struct worker *worker, const struct request *request, bool is_over,
                  struct observation *seen)
{
    const struct ring_memory *memory = &worker->levels.memory;
    const struct ring_refusals *refusals = &memory->refusals;
    const struct passes *passes = &worker->passes;
    if (!refusals->count && !passes->seen.ooms)
        return;
    struct observation own = {
        .refusals = refusals->context_count,
        .driver_refusals = refusals->context_count,
        .refusal.bytes = passes->last_oom_bytes ?: refusals->bytes,
        .refusal.wanted_bytes = MIN(refusals->wanted_bytes, SIZE_MAX_BYTES),
        .refusal.only_backed_off = refusals->backed_off == refusals->count && !passes->seen.ooms,
        .refusal.is_context = refusals->count && !refusals->bytes,
        .refusal.is_managed = refusals->is_managed,
        .refusal.is_self_imposed = refusals->is_self_imposed || !refusals->count,
    };
    struct refusal_seen *out = &own.refusal;
    count_unmet(worker, is_over || worker->ended_ns, out);
    out->only_backed_off &= !out->unmet;
    out->recurs = recurs(worker);
    const struct ring_device *device = refusals->count
                                           ? &memory->devices[refusals->device % LEDGER_DEVICES]
                                           : fullest_device(memory);
    snprintf(out->device, sizeof out->device, "%s", uuid_text(&device->uuid).text);

    uint64_t launches = worker->launches.taken, steps = worker->unit.passes;
    uint64_t since = launches - MIN(launches, MAX(refusals->launches, passes->last_oom_launch));
    double each = worker->unit.launches_per_pass
                      ?: steps ? (double)launches / (double)steps
                               : LAUNCHES_IN_AN_UNKNOWN_STEP;
    out->work_followed = since > LAUNCHES_WITHIN_A_RETRY;
    out->is_long_past = out->work_followed && (double)since >= STEPS_PAST_REFUSAL * each;
    /* The tasks that a launcher starts on one node share a job, and are no strangers. */
    if (refusals->crowded_out && (refusals->place_kind == PLACE_GROUP || !request->is_launched))
        name_neighbour(refusals, out);
    observation_merge(seen, &own);
}

static uint64_t peak_on(const struct worker *worker, const struct uuid *uuid)
{
    for (size_t i = 0; i < LEDGER_DEVICES; i++) {
        const struct ring_device *device = &worker->levels.memory.devices[i];
        if (device->peak_bytes && uuid_equals(&device->uuid, uuid))
            return device->peak_bytes;
    }
    return 0;
}

static bool lived_together(const struct worker *a, const struct worker *b)
{
    return (!a->ended_ns || a->ended_ns >= b->began_ns) &&
           (!b->ended_ns || b->ended_ns >= a->began_ns);
}

static void add_holder(struct holders_seen *holders, struct holder holder)
{
    size_t at = MIN(holders->count, HOLDERS_NAMED);
    holders->count++;
    for (; at && holders->items[at - 1].peak_bytes < holder.peak_bytes; at--)
        if (at < HOLDERS_NAMED)
            holders->items[at] = holders->items[at - 1];
    if (at < HOLDERS_NAMED)
        holders->items[at] = holder;
}

/* Those that held memory on it while its largest holder lived. */
static struct holders_seen holders_of(const struct worker *workers, size_t count, const char *card)
{
    struct holders_seen holders = {0};
    struct uuid uuid = {0};
    uuid_parse(span_of(card), &uuid);
    const struct worker *largest = workers;
    for (size_t i = 1; i < count; i++)
        if (peak_on(&workers[i], &uuid) > peak_on(largest, &uuid))
            largest = &workers[i];
    for (size_t i = 0; i < count; i++)
        if (peak_on(&workers[i], &uuid) && lived_together(&workers[i], largest))
            add_holder(&holders, (struct holder){workers[i].pid, peak_on(&workers[i], &uuid)});
    return holders;
}

void refusals_name_holders(const struct worker *workers, size_t count,
                           const struct request *request, struct observation *seen)
{
    seen->holders = holders_of(workers, count, observation_device(seen));
    for (size_t i = 0; seen->holders.count > 1 && i < request->cards.count; i++) {
        uint64_t others = holders_of(workers, count, request->cards.items[i].uuid).count;
        /* With a launcher, a card that nobody here used may be another node's. */
        if (others < seen->holders.count && (others || !request->is_launched))
            seen->holders.is_crowded = true;
    }
}
