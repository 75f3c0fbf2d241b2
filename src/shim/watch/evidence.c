#include "shim/watch/evidence.h"

#include "common/lock.h"
#include "shim/state/process.h"
#include "shim/watch/ring.h"

#include <string.h>

/* XLA and TensorFlow ask for nine tenths of what was refused, rounded to this. */
#define BACK_OFF_ROUNDING_BYTES 512

static PER_PROCESS struct lock lock;
static PER_PROCESS atomic_bool asked_free;

static PER_PROCESS struct {
    uint64_t first_bytes, count; /* of the open refusal and those that led to it */
    uint64_t unmet_launches;
    /* What backing off won. A program that shrinks its batch by a tenth would free it again. */
    uint64_t won_key, won_instead_of_bytes;
    bool won_is_freed;
} story;

static struct launch_ring *begin_edit(void)
{
    struct launch_ring *ring = ring_open();
    if (ring) {
        lock_take(&lock);
        atomic_fetch_add(&ring->memory_edits, 1);
        ring->memory.asked_free = atomic_load(&asked_free);
    }
    return ring;
}

static void end_edit(struct launch_ring *ring)
{
    atomic_fetch_add(&ring->memory_edits, 1);
    lock_give(&lock);
}

static void note_device(struct launch_ring *ring, const struct device *device)
{
    struct ring_device *entry = &ring->memory.devices[device->index];
    entry->uuid = device->uuid;
    if (device_footprint(device) > entry->peak_bytes)
        entry->peak_bytes = device_footprint(device);
}

static void note_level(struct launch_ring *ring)
{
    uint64_t bytes = 0, count = atomic_load(&ring->level_count);
    for (int i = 0; i < device_count(); i++)
        bytes += device_requested(&devices[i]);
    ring->levels[count % LAUNCH_RING_LEVELS] = (struct ring_level){ring->launches, bytes};
    atomic_store(&ring->level_count, count + 1);
}

static void count_unmet(struct ring_refusals *refusals, uint64_t bytes)
{
    refusals->unmet_rounds += !refusals->unmet || refusals->launches != story.unmet_launches;
    story.unmet_launches = refusals->launches;
    if (!refusals->unmet++)
        refusals->first_unmet_bytes = bytes;
}

static bool is_prompt(const struct launch_ring *ring)
{
    const struct ring_refusals *refusals = &ring->memory.refusals;
    return refusals->is_open && ring->launches - refusals->launches <= LAUNCHES_WITHIN_A_RETRY;
}

static bool is_back_off(uint64_t refused_bytes, uint64_t bytes)
{
    uint64_t expected_bytes = refused_bytes - refused_bytes / 10;
    return bytes < refused_bytes &&
           excess(bytes, expected_bytes) + excess(expected_bytes, bytes) <= BACK_OFF_ROUNDING_BYTES;
}

static void follow_grant(struct launch_ring *ring, const struct event *event)
{
    struct ring_refusals *refusals = &ring->memory.refusals;
    if (story.won_is_freed)
        count_unmet(refusals, story.won_instead_of_bytes);
    story.won_is_freed = false;
    if (!is_prompt(ring) ||
        (event->bytes != refusals->bytes && !is_back_off(refusals->bytes, event->bytes)))
        return;
    refusals->is_open = false;
    if (event->bytes < story.first_bytes) {
        refusals->backed_off += story.count;
        story.won_key = event->key;
        story.won_instead_of_bytes = story.first_bytes;
    }
}

static bool is_managed(const struct event *event)
{
    return event->api && strcmp(event->api, "cuMemAllocManaged") == 0;
}

void evidence_record(enum event_kind kind, const struct event *event)
{
    struct launch_ring *ring = begin_edit();
    if (!ring)
        return;
    note_device(ring, event->device);
    if (kind == EVENT_GRANTED) {
        follow_grant(ring, event);
        ring->memory.managed_bytes += is_managed(event) ? event->bytes : 0;
    }
    if (kind == EVENT_FREED && story.won_key && event->key == story.won_key) {
        story.won_key = 0;
        story.won_is_freed = true;
    }
    if (kind != EVENT_FOOTPRINT)
        note_level(ring);
    end_edit(ring);
}

static void open_refusal(struct launch_ring *ring, const struct device *device, uint64_t bytes)
{
    struct ring_refusals *refusals = &ring->memory.refusals;
    if (!is_prompt(ring) || (bytes != refusals->bytes && !is_back_off(refusals->bytes, bytes))) {
        if (refusals->is_open)
            count_unmet(refusals, story.first_bytes);
        story.first_bytes = bytes;
        story.count = 0;
    }
    story.count++;
    refusals->count++;
    refusals->is_open = true;
    refusals->is_managed = refusals->is_self_imposed = false;
    refusals->bytes = bytes;
    refusals->wanted_bytes = 0;
    refusals->launches = ring->launches;
    refusals->device = (uint32_t)device->index;
    note_device(ring, device);
}

static uint64_t wanted_by_job(const struct request *request)
{
    return charge_settled_by_all(request->event.device->charges) + request->needed_bytes;
}

/* What our job has in the limit that refused it. */
static uint64_t held_by_job(const struct request *request)
{
    const struct charge *own = request->event.device->charges;
    return request->shortfall.is_total ? charge_sum_over_cards(own, true, 0)
                                       : charge_settled_by_all(own);
}

/* Whether the request would have fitted, had our job been alone in the ledger that refused it. */
static bool was_crowded_out(const struct request *request)
{
    const struct charge *own = request->event.device->charges, *shared = request->shortfall.charge;
    return shared && shared != own && wanted_by_job(request) <= charge_limit(own) &&
           held_by_job(request) + request->needed_bytes <= request->shortfall.limit_bytes &&
           request->shortfall.used_bytes + request->needed_bytes > request->shortfall.limit_bytes;
}

static void name_neighbour(struct ring_refusals *refusals, const struct request *request)
{
    const struct charge *charge = request->shortfall.charge;
    const struct ledger_slot *slots = charge->ledger->slots, *own = &slots[charge->file->slot];
    refusals->crowded_out++;
    refusals->others_bytes = excess(request->shortfall.used_bytes, held_by_job(request));
    refusals->place_kind = charge->file->place.kind;
    memcpy(refusals->place_name, charge->file->place.name, sizeof refusals->place_name);
    refusals->holder_pid = 0;
    uint64_t most_bytes = 0;
    for (uint32_t i = 0; i < ledger_slots_used(charge->ledger); i++) {
        uint64_t bytes = charge->cells[i].settled_bytes;
        if (bytes <= most_bytes || strncmp(slots[i].job, own->job, sizeof own->job) == 0)
            continue;
        most_bytes = bytes;
        refusals->holder_pid = slots[i].pid;
        memcpy(refusals->holder_command, slots[i].command, sizeof refusals->holder_command);
    }
}

void evidence_refused(enum event_kind kind, const struct request *request)
{
    struct launch_ring *ring = begin_edit();
    if (!ring)
        return;
    open_refusal(ring, request->event.device, request->event.bytes);
    ring->memory.refusals.is_managed = is_managed(&request->event);
    ring->memory.refusals.is_self_imposed = kind == EVENT_REFUSED && !request->shortfall.charge;
    if (kind == EVENT_REFUSED)
        ring->memory.refusals.wanted_bytes = wanted_by_job(request);
    if (kind == EVENT_REFUSED && was_crowded_out(request))
        name_neighbour(&ring->memory.refusals, request);
    end_edit(ring);
}

void evidence_context_refused(const struct device *device)
{
    struct launch_ring *ring = begin_edit();
    if (!ring)
        return;
    open_refusal(ring, device, 0);
    ring->memory.refusals.context_count++;
    end_edit(ring);
}

/* The next event publishes it, so that a process that only looks needs no ring. */
void evidence_asked_free(void)
{
    atomic_store(&asked_free, true);
}
