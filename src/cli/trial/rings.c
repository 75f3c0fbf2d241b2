#include "cli/trial/rings.h"

#include "cli/base/memory.h"
#include "common/launch_ring.h"
#include "common/sys.h"
#include "steps/steps.h"
#include "steps/timing.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Passes that were under way when the marker changed may belong to the old one. */
#define STALE_PASSES 2
/* With no event finished for this long, while passes go by, none is going to. */
#define TIMING_PATIENCE_NS (10 * SECOND_NS)
/* A process that launches but shows no steps may be a rank that is still starting. */
#define QUIET_NS (2 * SECOND_NS)
#define STRAGGLER_NS (60 * SECOND_NS)

struct ring_reader {
    struct launch_ring *ring; /* NULL once the process has ended and been read to its end */
    struct step_finder *finder;
    uint64_t taken, marks, launched_ns;
    struct step_finding found;
    struct timing timing;

    /* Since the marker was set. */
    uint64_t first_timed, passes_then, kernels_then;
    uint64_t timed, timed_ns;
};

/* NULL if the ring is still being made: the next look will find it. */
static struct launch_ring *map_ring(int folder_fd, const char *name)
{
    struct stat status;
    struct launch_ring *ring = MAP_FAILED;
    int fd = sys_openat(folder_fd, name, O_RDWR, 0);
    if (fd >= 0 && !fstat(fd, &status) && status.st_size == sizeof *ring)
        ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    sys_close(fd);
    if (ring == MAP_FAILED)
        return NULL;
    if (ring->version == LAUNCH_RING_VERSION)
        return ring;
    munmap(ring, sizeof *ring);
    return NULL;
}

/* A ring loses its name once it is mapped, so that it takes no room after its process and our
 * mapping are gone, however we end. */
static void discover(struct rings *rings)
{
    DIR *folder = opendir(rings->folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strncmp(name, LAUNCH_RING_PREFIX, strlen(LAUNCH_RING_PREFIX)) != 0)
            continue;
        struct launch_ring *ring = map_ring(dirfd(folder), name);
        if (!ring)
            continue;
        if (unlinkat(dirfd(folder), name, 0)) { /* or it would be found anew at every look */
            munmap(ring, sizeof *ring);
            continue;
        }
        rings->readers =
            xgrow(rings->readers, rings->count, &rings->capacity, sizeof *rings->readers);
        rings->readers[rings->count++] = (struct ring_reader){
            .ring = ring,
            .finder = rings->request->step_regex ? NULL : step_finder_new(),
        };
    }
    if (folder)
        closedir(folder);
}

static void take_launches(struct ring_reader *reader, uint64_t peak_bytes, uint64_t now_ns)
{
    struct launch_ring *ring = reader->ring;
    uint64_t end = ring->launches, batch[4096];
    if (end <= reader->taken)
        return;
    reader->launched_ns = now_ns;
    if (!reader->finder) {
        reader->taken = end;
        return;
    }
    if (end - reader->taken > LAUNCH_RING_ENTRIES) {
        /* Only the newer half is taken, because the older is being overwritten. */
        uint64_t lost = end - reader->taken - LAUNCH_RING_ENTRIES / 2;
        step_finder_lose(reader->finder, lost);
        reader->taken += lost;
    }
    for (uint64_t entry = 1; entry && reader->taken < end;) {
        size_t count = 0;
        while (count < sizeof batch / sizeof *batch && reader->taken < end &&
               (entry = atomic_exchange(&ring->entries[reader->taken % LAUNCH_RING_ENTRIES], 0))) {
            reader->taken++;
            if (entry == LAUNCH_STEP_MARK)
                reader->marks++;
            else
                batch[count++] = entry;
        }
        step_finder_feed(reader->finder, batch, count, peak_bytes);
    }
}

static void look_for_steps(struct ring_reader *reader, bool alive)
{
    if (reader->marks)
        reader->found = (struct step_finding){
            .marker = LAUNCH_STEP_MARK, .passes = reader->marks, .steady = true};
    else if (reader->finder)
        reader->found = (alive ? step_finder_look : step_finder_finish)(reader->finder);
}

/* The latest passes: as many as were asked for, or the later half if there are more. */
static void time_window(struct ring_reader *reader, uint64_t wanted)
{
    static struct interval intervals[LAUNCH_RING_PASSES / 2];
    uint64_t count = wanted && wanted < reader->timed ? wanted : reader->timed;
    count = count > reader->timed / 2 ? count : reader->timed / 2;
    count = count < LAUNCH_RING_PASSES / 2 ? count : LAUNCH_RING_PASSES / 2;
    uint64_t first = reader->first_timed + reader->timed - count;
    for (uint64_t i = 0; i < count; i++)
        intervals[i] =
            (struct interval){1, reader->ring->pass_ns[(first + i) % LAUNCH_RING_PASSES]};
    reader->timing = timing_of(intervals, count);
}

static void follow_timing(struct ring_reader *reader, const struct request *request,
                          uint64_t now_ns)
{
    struct launch_ring *ring = reader->ring;
    uint64_t passes_timed = ring->passes_timed, marker = reader->found.marker;
    if (marker && marker != ring->marker && reader->found.passes >= request->skip_steps) {
        reader->first_timed = passes_timed + (ring->marker ? STALE_PASSES : 0);
        reader->passes_then = reader->found.passes;
        reader->kernels_then = reader->taken - reader->marks;
        reader->timed = 0;
        reader->timed_ns = now_ns;
        reader->timing = (struct timing){0};
        ring->marker = marker;
    }
    if (ring->marker && passes_timed > reader->first_timed + reader->timed) {
        reader->timed = passes_timed - reader->first_timed;
        reader->timed_ns = now_ns;
        time_window(reader, request->steps);
    }
}

static bool has_reached(const struct ring_reader *reader, const struct request *request,
                        uint64_t now_ns)
{
    uint64_t passes = reader->found.passes;
    if (!request->steps || !reader->found.steady || passes < request->skip_steps + request->steps)
        return false;
    if (!request->timed || reader->timed >= request->timed_steps || reader->ring->timing_failed)
        return true;
    /* Marks with no launch between them leave nothing to record an event at. */
    bool hopeless = reader->taken - reader->marks == reader->kernels_then ||
                    now_ns - reader->timed_ns > TIMING_PATIENCE_NS;
    return hopeless && passes > reader->passes_then + 2 * request->timed_steps;
}

static bool is_alive(const struct ring_reader *reader, const struct ledger *ledger)
{
    uint32_t pid = reader->ring->pid;
    for (uint32_t i = 0; i < ledger_slots_used(ledger); i++)
        if (ledger->slots[i].pid == pid)
            return true;
    /* A process that has only marked steps may not have used CUDA yet, and so has no slot. */
    return reader->taken == reader->marks && pid && kill((pid_t)pid, 0) == 0;
}

static void release(struct ring_reader *reader)
{
    if (reader->ring)
        munmap(reader->ring, sizeof *reader->ring);
    if (reader->finder)
        step_finder_free(reader->finder);
    reader->ring = NULL;
    reader->finder = NULL;
}

static struct observation steps_of(const struct ring_reader *reader)
{
    return (struct observation){
        .workers = 1,
        .steps = reader->found.passes,
        .detected = !reader->marks,
        .launches_per_step = reader->found.launches_per_pass,
        .step_seconds = reader->timing.step_seconds,
        .step_spread = reader->timing.spread,
        .speed_error = reader->timing.error,
    };
}

/* The living processes that show steps speak for the trial; failing those, the dead ones. */
static void summarise(struct rings *rings, struct observation *seen, uint64_t now_ns)
{
    bool any_living = false, any_reached = false, any_short = false, straggler = false;
    for (size_t i = 0; i < rings->count; i++)
        any_living |= rings->readers[i].ring && rings->readers[i].found.marker;
    for (size_t i = 0; i < rings->count; i++) {
        const struct ring_reader *reader = &rings->readers[i];
        seen->activity += reader->taken;
        if (!reader->found.marker) {
            straggler |= reader->ring && now_ns - reader->launched_ns < QUIET_NS;
        } else if (reader->ring || !any_living) {
            struct observation steps = steps_of(reader);
            observation_merge(seen, &steps);
            bool reached = reader->ring && has_reached(reader, rings->request, now_ns);
            any_reached |= reached;
            /* One that has long been idle may be a parent that is waiting for the trainer. */
            any_short |= !reached && now_ns - reader->launched_ns < STRAGGLER_NS;
        }
    }
    if (!any_reached || any_short)
        return;
    if (!rings->first_reached_ns)
        rings->first_reached_ns = now_ns;
    seen->reached = !straggler || now_ns - rings->first_reached_ns > STRAGGLER_NS;
}

void rings_read(struct rings *rings, const struct ledger *ledger, struct observation *seen)
{
    uint64_t now_ns = sys_now_ns();
    discover(rings);
    for (size_t i = 0; i < rings->count; i++) {
        struct ring_reader *reader = &rings->readers[i];
        if (!reader->ring)
            continue;
        bool alive = is_alive(reader, ledger);
        take_launches(reader, seen->peak_bytes, now_ns);
        look_for_steps(reader, alive);
        if (rings->request->timed)
            follow_timing(reader, rings->request, now_ns);
        if (!alive)
            release(reader);
    }
    summarise(rings, seen, now_ns);
}

void rings_close(struct rings *rings)
{
    for (size_t i = 0; i < rings->count; i++)
        release(&rings->readers[i]);
    free(rings->readers);
}
