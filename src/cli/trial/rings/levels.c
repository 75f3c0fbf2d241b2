#include "cli/trial/rings/levels.h"

#include <sys/param.h>

#define WARM_UP_STEPS 3
/* Where a step begins is not known, and a stretch of two holds a whole one. */
#define STEPS_IN_A_STRETCH 2
#define MOST_STRETCHES 65536
#define COPY_TRIES 100

/* A process that was killed while it wrote leaves its count odd for good. */
static void copy_memory(struct levels *levels, const struct launch_ring *ring, bool is_alive)
{
    for (int tries = 0; tries < COPY_TRIES; tries++) {
        uint64_t edits = ring->memory_edits;
        struct ring_memory copy = ring->memory;
        atomic_thread_fence(memory_order_acquire);
        if (!is_alive || (edits % 2 == 0 && edits == ring->memory_edits)) {
            levels->memory = copy;
            return;
        }
    }
}

/* A move holds the levels after its events, and the one that the kernels before it ran with is a
 * move of its own. */
static void take_level(struct levels *levels, struct ring_level level)
{
    struct series *moves = &levels->moves;
    levels->peak_bytes = MAX(levels->peak_bytes, level.bytes);
    if (level.bytes > levels->last.bytes)
        levels->largest_rise_bytes =
            MAX(levels->largest_rise_bytes, level.bytes - levels->last.bytes);
    if (moves->count && level.launches <= levels->last.launches) {
        struct stretch *move = &moves->items[moves->count - 1];
        move->floor_bytes = MIN(move->floor_bytes, level.bytes);
        move->peak_bytes = MAX(move->peak_bytes, level.bytes);
        levels->last.bytes = level.bytes;
        return;
    }
    if (moves->count && level.launches > levels->last.launches + 1)
        series_add(moves, (struct stretch){levels->last.launches + 1, levels->last.bytes,
                                           levels->last.bytes});
    series_add(moves, (struct stretch){level.launches, level.bytes, level.bytes});
    levels->last = level;
}

void levels_take(struct levels *levels, const struct launch_ring *ring, bool is_alive)
{
    copy_memory(levels, ring, is_alive);
    uint64_t end = ring->level_count;
    /* Only the newer half is safe from being overwritten. */
    if (end - levels->taken > LAUNCH_RING_LEVELS / 2)
        levels->taken = end - LAUNCH_RING_LEVELS / 2;
    for (; levels->taken < end; levels->taken++)
        take_level(levels, ring->levels[levels->taken % LAUNCH_RING_LEVELS]);
}

/* `count` stretches of `width` launches that end at `end`, less those older than the moves kept. */
static struct series cut(const struct levels *levels, double end, double width, uint64_t count)
{
    struct series stretches = {0};
    const struct stretch *moves = levels->moves.items;
    size_t next = 0, total = levels->moves.count;
    for (uint64_t i = 0; total && i < count; i++) {
        double from = end - (double)(count - i) * width;
        struct stretch stretch = {0};
        if (from < (double)moves[0].step)
            continue;
        while (next < total && (double)moves[next].step < from)
            next++;
        size_t first = next;
        for (; next < total && (double)moves[next].step < from + width; next++)
            series_join(&stretch, moves[next]);
        if (next == first) {
            uint64_t bytes = next < total ? moves[next - 1].peak_bytes : levels->last.bytes;
            stretch = (struct stretch){0, bytes, bytes};
        }
        stretch.step = i * STEPS_IN_A_STRETCH;
        series_add(&stretches, stretch);
    }
    return stretches;
}

bool levels_are_growing(const struct levels *levels, uint64_t launches)
{
    if (!levels->moves.count)
        return false;
    double width = (double)(launches - MIN(launches, levels->moves.items[0].step)) / 8;
    struct series eighths = cut(levels, (double)launches, width, 8);
    bool is_growing = shape_is_growing(series_after(&eighths, 0));
    series_free(&eighths);
    return is_growing;
}

void levels_describe(const struct levels *levels, uint64_t launches, uint64_t steps,
                     double launches_per_step, struct observation *seen)
{
    if (steps <= WARM_UP_STEPS || launches_per_step < 1)
        return;
    /* The end is left out: what a program frees as it ends comes after its last launch. */
    struct series stretches =
        cut(levels, (double)launches, STEPS_IN_A_STRETCH * launches_per_step,
            MIN((steps - WARM_UP_STEPS) / STEPS_IN_A_STRETCH, MOST_STRETCHES));
    struct stretches run = series_after(&stretches, 0);
    seen->memory.floor_bytes = shape_floor(run);
    seen->memory.needs = shape_needs(run);
    seen->memory.uneven = shape_unevenness(run, true);
    seen->rise_bytes_per_step = shape_rise(run);
    if (!seen->rise_bytes_per_step)
        seen->memory.is_climbing = (seen->rise_bytes_per_step = shape_need_climb(run)) > 0;
    series_free(&stretches);
}
