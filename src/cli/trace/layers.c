#include "cli/trace/layers.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    OUTPUT_REACH = 6,     /* live results back from the next layer's first */
    LIVE_REACH = 128,     /* FSDP gathers a layer's weights in between */
    STATISTICS_PART = 16, /* a norm makes these after its result, and they are smaller than this */
    FEWEST_LAYERS_IN_RUNS = 4,
};

/* One place in a layer. */
struct stage {
    uint64_t pass, order, count; /* in the forward pass that it last took part in */
    uint64_t saved_bytes;        /* the layers', when it last began */
    uint64_t most;
};

static struct career *output_before(const struct career *next)
{
    struct career *recent[OUTPUT_REACH];
    size_t count = 0;
    uint64_t largest_bytes = 0;
    struct career *career = next->earlier;
    for (int i = 0; career && count < OUTPUT_REACH && i < LIVE_REACH;
         i++, career = career->earlier) {
        if (career->stage) {
            recent[count++] = career;
            largest_bytes = MAX(largest_bytes, career->block.bytes);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (recent[i]->block.bytes >= largest_bytes / STATISTICS_PART)
            return recent[i];
    return NULL;
}

static void begin_layer(struct layers *layers, const struct career *first, uint64_t layer_bytes)
{
    /* A layer may run one site twice, which is a loop inside the loop of layers. */
    uint64_t order = first->stage->order;
    if (order > layers->head_order && order <= layers->tail_order)
        return;
    layers->head_order = order;
    layers->tail_order = layers->last_order;
    struct career *output = output_before(first);
    struct layers_loop *loop = &layers->loop;
    if (!output)
        return;
    output->is_output = true;
    if (first->stage->count == 2)
        layers->unsaved_bytes = 0;
    layers->layer_bytes = MAX(layers->layer_bytes, layer_bytes);
    if (first->stage->count * layer_bytes > loop->count * loop->layer_bytes)
        *loop = (struct layers_loop){first->stage->count, layer_bytes, output->block.bytes};
}

void layers_add(struct layers *layers, struct career *career)
{
    /* In a Sequential, one site makes the results of layers of every width. */
    uint32_t rough_size = (uint32_t)__builtin_clzll(career->block.bytes | 1);
    struct map_entry *entry = map_get(&layers->stages, career->block.site, rough_size);
    struct stage *stage = career->stage = entry->pointer =
        entry->pointer ?: xcalloc(1, sizeof *stage);
    uint64_t layer_bytes = excess(layers->saved_bytes, stage->saved_bytes);
    /* If nothing was saved since it last ran, this is another call of the model. */
    if (!stage->count || stage->pass != career->birth.passes || !layer_bytes) {
        stage->pass = career->birth.passes;
        stage->order = career->block.born;
        stage->count = 1;
    } else {
        stage->count++;
        if (stage->order <= layers->last_order)
            begin_layer(layers, career, layer_bytes);
    }
    stage->most = MAX(stage->most, stage->count);
    layers->last_order = stage->order;
    stage->saved_bytes = layers->saved_bytes;
    layers->saved_bytes += career->block.bytes;
    layers->most_saved_bytes = MAX(layers->most_saved_bytes, layers->saved_bytes);
}

void layers_remove(struct layers *layers, const struct career *career)
{
    layers->saved_bytes -= career->stage ? career->block.bytes : 0;
    if (career->is_output && !career->age.passes && !career->met_error)
        layers->unsaved_bytes += career->block.bytes;
    layers->most_unsaved_bytes = MAX(layers->most_unsaved_bytes, layers->unsaved_bytes);
}

uint64_t layers_count(const struct career *career)
{
    return career->stage ? career->stage->most : 0;
}

struct layers_runs layers_runs(const struct layers *layers)
{
    struct layers_loop loop = layers->loop;
    uint64_t loop_bytes = loop.count * loop.layer_bytes;
    if (loop.count < FEWEST_LAYERS_IN_RUNS || loop_bytes < layers->most_saved_bytes / 3 * 2)
        return (struct layers_runs){0};
    double best = round(sqrt((double)loop_bytes / ((double)loop.output_bytes + 1)));
    uint64_t count = (uint64_t)fmax(2, fmin(best, (double)loop.count));
    /* checkpoint_sequential gives what is left over to the last run. */
    uint64_t longest = loop.count / count + loop.count % count;
    return (struct layers_runs){count,
                                (count - 1) * loop.output_bytes + longest * layers->layer_bytes};
}

void layers_free(struct layers *layers)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&layers->stages, entry));)
        free(entry->pointer);
    map_free(&layers->stages);
}
