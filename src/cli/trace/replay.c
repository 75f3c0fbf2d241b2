#include "cli/trace/replay.h"

#include "cli/base/memory.h"
#include "cli/trace/nature.h"
#include "common/size.h"

#include <stdlib.h>

enum {
    HINDSIGHT_EVENTS = 1 << 16, /* several steps of a large model, in about 8 MiB */
    UPDATE_TEMPORARIES = 3,     /* of one parameter's size, with foreach=False */
    PREFETCHED_EVENTS = 8,
    CACHE_LINE_BYTES = 64,
};

_Static_assert((int)VARIANT_COUNT == (int)PEAKS_SUMS, "each variant has a sum");

struct replay_event {
    struct career *career;
    bool is_end;
};

/* What a backward pass holds because of checkpointing: layers that it runs again, and their inputs.
 */
static uint64_t recomputed_bytes(const struct replay *replay, enum variant variant)
{
    const struct layers *layers = &replay->layers;
    if (variant == VARIANT_EACH_LAYER)
        return layers->layer_bytes + layers->most_unsaved_bytes;
    return variant == VARIANT_LAYER_RUNS ? layers_runs(layers).bytes : 0;
}

static void play_birth(struct replay *replay, struct career *career)
{
    struct peaks_sums extra = {0};
    if (career->doing & TRACE_IN_BACKWARD && career->birth.passes == replay->recomputing_pass)
        for (enum variant variant = VARIANT_EACH_LAYER; variant <= VARIANT_LAYER_RUNS; variant++)
            extra.bytes[variant] = recomputed_bytes(replay, variant);
    if (career->origin.update == UPDATE_FOREACH)
        extra.bytes[VARIANT_FUSED] = UPDATE_TEMPORARIES * replay->careers.largest_gradient_bytes;
    /* It is made before it is added to the last batch's. */
    if (career->is_gradient)
        extra.bytes[VARIANT_ACCUMULATION] = career->block.bytes;
    career->span = peaks_open(&replay->peaks, &extra);
}

static void shrink_activation(struct replay *replay, const struct career *career, uint64_t *sizes)
{
    uint64_t bytes = career->block.bytes;
    if (career->role > ROLE_OPTIMIZER && career->role != ROLE_IN_STEP)
        sizes[VARIANT_BATCH_AT_MOST] = bytes / 2;
    if (!nature_follows_batch(&replay->careers, career))
        return;
    sizes[VARIANT_BATCH] = sizes[VARIANT_ACCUMULATION] = bytes / 2;
    /* What outlasts its backward pass has another owner, which checkpointing would not free. */
    if (career->role != ROLE_SAVED || layers_count(career) < 2 ||
        !(career->died_in_pass || career->met_error))
        return;
    sizes[VARIANT_EACH_LAYER] = career->is_output ? bytes : 0;
    sizes[VARIANT_LAYER_RUNS] = 0;
    replay->recomputing_pass = career->birth.passes + career->age.passes;
}

static void shrink_optimizer(struct replay *replay, const struct career *career, uint64_t *sizes)
{
    const struct likeness *seen = &replay->careers.sizes;
    uint64_t bytes = career->block.bytes;
    bool is_update = career->role == ROLE_IN_STEP && career->origin.update;
    /* State of other sizes is quantized, factored or flattened. What was made by hand may as well
     * be a copy of the weights. */
    bool is_state = career->role == ROLE_OPTIMIZER && !career->origin.is_quantized &&
                    (career->origin.kind == ORIGIN_OPTIMIZER || career->doing & TRACE_IN_STEP) &&
                    (likeness_most(seen, LIKE_GRADIENT, bytes) ||
                     likeness_most(seen, LIKE_GRADIENT, bytes / 2));
    if (is_update || is_state) {
        sizes[VARIANT_HALF_STATE] = bytes / 2;
        sizes[VARIANT_QUARTER_STATE] = bytes / 4;
        sizes[VARIANT_NO_STATE] = 0;
    }
    if (is_update) {
        sizes[VARIANT_FUSED] = 0;
        replay->has_unfusable_update |= career->origin.update == UPDATE_FOREACH;
    }
}

static void shrink_weight(struct replay *replay, const struct career *career, uint64_t *sizes)
{
    uint64_t bytes = career->block.bytes;
    replay->has_small_weights |= nature_is_widened_weight(&replay->careers, career) ||
                                 (career->origin.is_quantized && career->role != ROLE_OPTIMIZER &&
                                  !(career->doing & TRACE_IN_STEP));
    /* A buffer, or what a constructor made, may be a cache or a data set. Module.to moves only
     * parameters with gradients off. */
    bool is_buffer = career->origin.is_moved && career->doing & TRACE_WITH_GRAD;
    bool is_parameter = career->origin.kind == ORIGIN_MODULE
                            ? !is_buffer
                            : likeness_most(&replay->careers.sizes, LIKE_GRADIENT, bytes);
    if (career->role == ROLE_WEIGHTS && is_parameter)
        sizes[VARIANT_WEIGHTS] = bytes / 2;
}

static void play_end(struct replay *replay, struct career *career)
{
    struct peaks_sums sizes;
    for (enum variant variant = 0; variant < VARIANT_COUNT; variant++)
        sizes.bytes[variant] = career->block.bytes;
    shrink_activation(replay, career, sizes.bytes);
    shrink_optimizer(replay, career, sizes.bytes);
    shrink_weight(replay, career, sizes.bytes);
    if (career->role > ROLE_OPTIMIZER && career->age.site_tensors &&
        !nature_is_fresh(&replay->careers, career))
        sizes.bytes[VARIANT_NO_LEAKS] = 0;
    if (career->is_gradient)
        sizes.bytes[VARIANT_ACCUMULATION] = 0;
    if (career->block.born < replay->failure_item && replay->failure_item < career->died)
        for (enum variant variant = 0; variant < VARIANT_COUNT; variant++)
            replay->at_failure.bytes[variant] += career->block.bytes - sizes.bytes[variant];
    peaks_close(&replay->peaks, career->span, &sizes);
    free(career);
}

static void play_next(struct replay *replay)
{
    struct replay_event event = replay->queue[replay->queue_start];
    replay->queue_start = (replay->queue_start + 1) % HINDSIGHT_EVENTS;
    replay->queue_count--;
    /* By now a career has left the processor's cache. */
    if (replay->queue_count > PREFETCHED_EVENTS) {
        const char *coming =
            (const char *)replay
                ->queue[(replay->queue_start + PREFETCHED_EVENTS) % HINDSIGHT_EVENTS]
                .career;
        for (size_t at = 0; at < sizeof(struct career); at += CACHE_LINE_BYTES)
            __builtin_prefetch(coming + at);
    }
    (event.is_end ? play_end : play_birth)(replay, event.career);
}

static void enqueue(struct replay *replay, struct career *career, bool is_end)
{
    if (replay->queue_count == HINDSIGHT_EVENTS)
        play_next(replay);
    size_t at = (replay->queue_start + replay->queue_count++) % HINDSIGHT_EVENTS;
    replay->queue = xgrow(replay->queue, at, &replay->queue_capacity, sizeof *replay->queue);
    replay->queue[at] = (struct replay_event){career, is_end};
}

void replay_add(struct replay *replay, struct tensor *tensor, struct origin origin)
{
    struct career *career = tensor->career = careers_add(&replay->careers, tensor, origin);
    if (tensor_may_be_saved(tensor, origin) && origin.made_by != OPERATOR_WORKSPACE)
        layers_add(&replay->layers, career);
    enqueue(replay, career, false);
}

enum role replay_remove(struct replay *replay, struct career *career, enum role role, uint64_t item)
{
    careers_take(&replay->careers, career, item);
    layers_remove(&replay->layers, career);
    role = career->role = nature_role(&replay->careers, career, role);
    enqueue(replay, career, true);
    return role;
}

void replay_note_failure(struct replay *replay, uint64_t item)
{
    replay->failure_item = item;
    replay->at_failure = (struct peaks_sums){0};
}

void replay_finish(struct replay *replay)
{
    while (replay->careers.last)
        replay_remove(replay, replay->careers.last, ROLE_KEPT, UINT64_MAX);
    while (replay->queue_count)
        play_next(replay);
    free(replay->queue);
    replay->queue = NULL;
    replay->queue_capacity = replay->queue_start = 0;
    layers_free(&replay->layers);
    careers_free(&replay->careers);
}

static uint64_t held_gradient_bytes(const struct replay *replay, enum variant variant)
{
    return variant == VARIANT_ACCUMULATION ? replay->careers.most_gradient_bytes : 0;
}

uint64_t replay_peak(const struct replay *replay, enum variant variant)
{
    return peaks_highest(&replay->peaks, variant) + held_gradient_bytes(replay, variant);
}

uint64_t replay_saving_at_failure(const struct replay *replay, enum variant variant)
{
    return excess(replay->at_failure.bytes[variant],
                  recomputed_bytes(replay, variant) + held_gradient_bytes(replay, variant));
}
