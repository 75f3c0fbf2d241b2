#include "cli/trial/rings/passes.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

#define WARM_UP 3
/* With so many passes to an update, there are too few updates to go by. */
#define DEEP_ACCUMULATION 4
/* Whether memory grows is asked again once there are this many more ticks, as a share. */
#define LOOK_AGAIN_SHARE 64

/* How a leak makes PyTorch's cache grow: by one size of block, with a like amount left unusable. */
struct cache_growth {
    uint64_t reserved_bytes, peak_bytes; /* of the last step */
    uint64_t block_bytes, idle_bytes;    /* what was last added, and what lay unused just before */
    bool is_regular;                     /* the block before it was the same */
};

struct device_passes {
    struct series ticks;   /* `step` counts them */
    struct series updates; /* from one's end to the next one's; `step` counts passes, as below */
    /* Passes that follow neither an update nor the start, and so have the gradients throughout. */
    struct series passes;
    size_t passes_before_update; /* of those: they lack the optimizer's state */
    struct stretch since_tick, since_pass, since_update;
    uint64_t tick_count, pass_count;
    bool follows_a_pass;
    /* Since the last pass or update ended, and the highest such peak that ended with a pass. */
    uint64_t phase_peak_bytes, pass_peak_bytes;

    uint64_t reserved_bytes, largest_bytes, largest_since_update_bytes;
    struct cache_growth cache;
    uint64_t looked_at;
    bool is_growing;
};

static void close_stretch(struct series *series, struct stretch *open, uint64_t step)
{
    open->step = step;
    if (series)
        series_add(series, *open);
    *open = (struct stretch){0};
}

static void follow_cache(struct cache_growth *cache, uint64_t reserved_bytes, uint64_t peak_bytes)
{
    if (cache->reserved_bytes && reserved_bytes > cache->reserved_bytes) {
        cache->is_regular = reserved_bytes - cache->reserved_bytes == cache->block_bytes;
        cache->block_bytes = reserved_bytes - cache->reserved_bytes;
        cache->idle_bytes = cache->reserved_bytes - MIN(cache->reserved_bytes, cache->peak_bytes);
    }
    cache->reserved_bytes = reserved_bytes;
    cache->peak_bytes = peak_bytes;
}

static void take_span(struct device_passes *device, const struct torch_span *span)
{
    struct stretch part = {0, span->floor_bytes, span->peak_bytes};
    series_join(&device->since_tick, part);
    series_join(&device->since_pass, part);
    series_join(&device->since_update, part);
    device->reserved_bytes = span->reserved_bytes;
    device->largest_since_update_bytes =
        MAX(device->largest_since_update_bytes, span->largest_bytes);
    device->phase_peak_bytes = MAX(device->phase_peak_bytes, span->peak_bytes);
    if (span->end == TORCH_PASS)
        device->pass_peak_bytes = MAX(device->pass_peak_bytes, device->phase_peak_bytes);
    if (span->end != TORCH_TICK)
        device->phase_peak_bytes = 0;
    if (span->end == TORCH_TICK) {
        close_stretch(&device->ticks, &device->since_tick, ++device->tick_count);
    } else if (span->end == TORCH_PASS) {
        close_stretch(device->follows_a_pass ? &device->passes : NULL, &device->since_pass,
                      ++device->pass_count);
        device->follows_a_pass = true;
    } else {
        if (!device->updates.count)
            device->passes_before_update = device->passes.count;
        if (device->updates.count >= WARM_UP)
            follow_cache(&device->cache, span->reserved_bytes, device->since_update.peak_bytes);
        close_stretch(&device->updates, &device->since_update, device->pass_count);
        device->follows_a_pass = false;
        device->largest_bytes = device->largest_since_update_bytes;
        device->largest_since_update_bytes = 0;
    }
}

static void take_spans(struct passes *passes, const struct torch_ring *ring)
{
    uint64_t end = ring->span_count;
    if (end - passes->taken > TORCH_RING_SPANS / 2) /* the older ones are being overwritten */
        passes->taken = end - TORCH_RING_SPANS / 2;
    for (; passes->taken < end; passes->taken++) {
        const struct torch_span *shared = &ring->spans[passes->taken % TORCH_RING_SPANS];
        if (shared->number != passes->taken + 1)
            return;
        struct torch_span span = *shared;
        if (span.device >= TORCH_DEVICES)
            continue;
        struct device_passes **device = &passes->devices[span.device];
        *device = *device ?: xcalloc(1, sizeof **device);
        take_span(*device, &span);
    }
}

void passes_take(struct passes *passes, const struct torch_ring *ring)
{
    uint32_t sees = ring->sees;
    passes->tensors = ring->tensors;
    passes->sees_updates = sees & TORCH_SEES_STEPS;
    passes->seen = (struct torch_seen){
        .is_seen = true,
        .is_blind = !(sees & TORCH_SEES_PASSES),
        .sees_tensors = passes->tensors && (sees & TORCH_SEES_OOMS),
        .updates = ring->updates,
        .optimizer_steps = ring->optimizer_steps,
        .backward_passes = ring->backward_passes,
        .ooms = ring->ooms,
        .wanted_bytes = ring->wanted_bytes,
    };
    passes->first_oom_bytes = ring->first_oom_bytes;
    passes->last_oom_bytes = ring->last_oom_bytes;
    passes->last_oom_launch = ring->last_oom_launch;
    take_spans(passes, ring);
    for (size_t i = 0; i < TORCH_DEVICES; i++) {
        if (ring->live_peak_bytes[i] <= passes->seen.live_peak_bytes)
            continue;
        passes->seen.live_peak_bytes = ring->live_peak_bytes[i];
        passes->reserved_peak_bytes = ring->reserved_peak_bytes[i];
        passes->fullest = passes->devices[i];
    }
}

bool passes_are_growing(struct passes *passes)
{
    bool is_growing = !passes->fullest;
    for (size_t i = 0; i < TORCH_DEVICES; i++) {
        struct device_passes *device = passes->devices[i];
        if (!device)
            continue;
        if (device->tick_count >= device->looked_at + device->ticks.count / LOOK_AGAIN_SHARE) {
            device->looked_at = device->tick_count + 1;
            device->is_growing = shape_is_growing(series_after(&device->ticks, 0));
        }
        /* A card that is hardly used never has enough ticks to settle. */
        is_growing |= device->is_growing && (device == passes->fullest || device->ticks.count >= 8);
    }
    return is_growing;
}

/* Within an accumulation, memory may rightly rise until the update frees it again. */
static struct stretches training_of(const struct device_passes *device, bool *may_rise)
{
    size_t updates = device->updates.count;
    *may_rise = !updates || updates >= WARM_UP;
    if (!updates)
        return series_after(&device->passes, WARM_UP);
    if (device->pass_count >= DEEP_ACCUMULATION * updates)
        return series_after(&device->passes, device->passes_before_update);
    return series_after(&device->updates, WARM_UP);
}

void passes_describe(const struct passes *passes, uint64_t steps, struct observation *seen)
{
    const struct device_passes *device = passes->fullest;
    if (!device)
        return;
    bool may_rise = true;
    /* The first quarter may be the loading of a model. */
    struct stretches run = device->pass_count
                               ? training_of(device, &may_rise)
                               : series_after(&device->ticks, device->ticks.count / 4);
    while (device->pass_count && passes->plain_passes && run.count > 1 &&
           run.items[run.count - 1].step > passes->plain_passes)
        run.count--;
    struct memory_seen *memory = &seen->memory;
    memory->pass_peak_bytes = device->pass_peak_bytes;
    if (device->updates.count) {
        struct stretches later = series_after(&device->updates, 1);
        for (const struct stretch *one = later.items; one && one < later.items + later.count;
             one++) {
            memory->floor_bytes = MIN(memory->floor_bytes ?: UINT64_MAX, one->floor_bytes);
            memory->high_floor_bytes = MAX(memory->high_floor_bytes, one->floor_bytes);
        }
    } else {
        memory->floor_bytes = shape_floor(run);
        memory->high_floor_bytes = shape_high_floor(run);
    }
    if (!run.count)
        return;
    memory->reserved_bytes = device->reserved_bytes;
    memory->step_peak_bytes = run.items[run.count - 1].peak_bytes;
    memory->largest_bytes = device->largest_bytes ?: device->largest_since_update_bytes;
    if (device->cache.is_regular) {
        memory->largest_bytes = device->cache.block_bytes;
        memory->step_peak_bytes = device->cache.peak_bytes + device->cache.idle_bytes;
    }
    seen->rise_bytes_per_step = may_rise ? shape_rise(run) : 0;
    if (device->pass_count) {
        memory->uneven = shape_unevenness(run, false);
        memory->needs = shape_needs(run);
        if (!seen->rise_bytes_per_step && !passes->plain_passes)
            memory->is_climbing = (seen->rise_bytes_per_step = shape_need_climb(run)) > 0;
        seen->rise_bytes_per_step *= (double)device->pass_count / (double)MAX(steps, 1);
        return;
    }
    memory->step_peak_bytes = passes->seen.live_peak_bytes;
    seen->rise_bytes_per_step *= (double)device->tick_count / (double)MAX(steps, 1);
}

void passes_free(struct passes *passes)
{
    for (size_t i = 0; i < TORCH_DEVICES; i++) {
        struct device_passes *device = passes->devices[i];
        if (!device)
            continue;
        series_free(&device->ticks);
        series_free(&device->updates);
        series_free(&device->passes);
        free(device);
        passes->devices[i] = NULL;
    }
    passes->fullest = NULL;
}
