#include "cli/trial/rings/launches.h"

#include "common/sys.h"

/* The shim may be publishing one pass, and marking another, as a round of timing ends. */
#define STALE_PASSES 2
/* With no event finished for this long, while passes go by, none is going to. */
#define TIMING_PATIENCE_NS (10 * SECOND_NS)

static void take_entries(struct launches *launches, struct launch_ring *ring, uint64_t end,
                         uint64_t peak_bytes)
{
    uint64_t batch[4096];
    if (end - launches->taken > LAUNCH_RING_ENTRIES) {
        /* Only the newer half is taken, because the older is being overwritten. */
        uint64_t lost = end - launches->taken - LAUNCH_RING_ENTRIES / 2;
        if (launches->finder)
            step_finder_lose(launches->finder, lost);
        launches->taken += lost;
    }
    for (uint64_t entry = 1; entry && launches->taken < end;) {
        size_t count = 0;
        while (
            count < sizeof batch / sizeof *batch && launches->taken < end &&
            (entry = atomic_exchange(&ring->entries[launches->taken % LAUNCH_RING_ENTRIES], 0))) {
            launches->taken++;
            launches->graphs += entry & STEP_GRAPH_BIT;
            if (entry == LAUNCH_STEP_MARK)
                launches->marks++;
            else
                batch[count++] = entry;
        }
        if (launches->finder)
            step_finder_feed(launches->finder, batch, count, peak_bytes);
    }
}

void launches_take(struct launches *launches, struct launch_ring *ring, uint64_t peak_bytes,
                   bool is_alive, uint64_t now_ns)
{
    uint64_t end = ring->launches;
    if (end > launches->taken) {
        launches->launched_ns = now_ns;
        take_entries(launches, ring, end, peak_bytes);
    }
    if (!launches->finder)
        return;
    if (launches->marks)
        launches->found = (struct step_finding){
            .marker = LAUNCH_STEP_MARK, .passes = launches->marks, .steady = true};
    else
        launches->found = (is_alive ? step_finder_look : step_finder_finish)(launches->finder);
}

/* The latest passes: as many as were asked for, or the later half if there are more. */
static void time_window(struct launches *launches, const struct launch_ring *ring, uint64_t wanted)
{
    static struct interval intervals[LAUNCH_RING_PASSES / 2];
    uint64_t count = wanted && wanted < launches->timed ? wanted : launches->timed;
    count = count > launches->timed / 2 ? count : launches->timed / 2;
    count = count < LAUNCH_RING_PASSES / 2 ? count : LAUNCH_RING_PASSES / 2;
    uint64_t first = launches->first_timed + launches->timed - count;
    for (uint64_t i = 0; i < count; i++)
        intervals[i] = (struct interval){1, ring->pass_ns[(first + i) % LAUNCH_RING_PASSES]};
    launches->timing = timing_of(intervals, count);
}

static void time_from(struct launches *launches, struct launch_ring *ring, uint64_t marker,
                      uint64_t now_ns)
{
    uint64_t passes_timed = ring->passes_timed;
    bool was_timing = atomic_exchange(&ring->marker, marker);
    if (was_timing) {
        ring->timing_round++;
        passes_timed = ring->passes_timed + STALE_PASSES;
    }
    launches->first_timed = passes_timed;
    launches->timed = 0;
    launches->timed_ns = now_ns;
    launches->timing = (struct timing){0};
}

void launches_time_anew(struct launches *launches, struct launch_ring *ring, uint64_t now_ns)
{
    time_from(launches, ring, ring->marker, now_ns);
}

bool launches_time(struct launches *launches, struct launch_ring *ring, struct step_finding unit,
                   const struct request *request, uint64_t now_ns)
{
    uint64_t passes_timed = ring->passes_timed, kernels = launches->taken - launches->marks;
    if (unit.marker && unit.marker != ring->marker && unit.passes >= request->skip_steps) {
        time_from(launches, ring, unit.marker, now_ns);
        launches->passes_then = unit.passes;
        launches->kernels_then = kernels;
    }
    if (ring->marker && passes_timed > launches->first_timed + launches->timed) {
        launches->timed = passes_timed - launches->first_timed;
        launches->timed_ns = now_ns;
        time_window(launches, ring, request->steps);
    }
    if (launches->timed >= request->timed_steps || ring->timing_failed)
        return ring->marker == unit.marker;
    /* Marks with no launch between them leave nothing to record an event at. */
    bool hopeless =
        kernels == launches->kernels_then || now_ns - launches->timed_ns > TIMING_PATIENCE_NS;
    return hopeless && unit.passes > launches->passes_then + 2 * request->timed_steps;
}
