#include "cli/trace/tensors.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <stdlib.h>

/* A large tensor's block can be up to 1 MiB larger, and so fall in the next class. */
static uint64_t size_class(uint64_t bytes)
{
    return bytes <= MIB ? bytes : MIB + bytes / MIB;
}

static bool has_modules(const struct tensors *tensors)
{
    return tensors->weight_sizes.count;
}

static bool is_sized_as_a_weight(const struct tensors *tensors, uint64_t bytes)
{
    for (uint64_t size = size_class(bytes) - 1; size <= size_class(bytes) + 1; size++)
        if (map_find(&tensors->weight_sizes, size, 0))
            return true;
    return !has_modules(tensors);
}

/* A step that runs a backward pass, as Lightning's does, has only been running the model so far. */
static void begin_pass(struct tensors *tensors)
{
    tensors->is_in_pass = true;
    tensors->passes_begun++;
    for (struct map_entry *entry = NULL; (entry = map_next(&tensors->in_step, entry));) {
        struct tensor *tensor = entry->pointer;
        tensor->doing &= ~(uint32_t)TRACE_IN_STEP;
        tensor->was_in_closure = true;
    }
    map_free(&tensors->in_step);
}

struct tensor *tensors_add(struct tensors *tensors, struct origin origin,
                           const struct reader_item *item, uint64_t born)
{
    uint32_t doing = item->event.doing, device = item->seat.device->index;
    if (doing & TRACE_IN_BACKWARD && !tensors->is_in_pass)
        begin_pass(tensors);
    if (doing & TRACE_IN_BACKWARD || origin.kind == ORIGIN_FORWARD || origin.kind == ORIGIN_INPUT)
        doing &= ~(uint32_t)TRACE_IN_STEP;
    if (origin.kind == ORIGIN_MODULE)
        map_get(&tensors->weight_sizes, size_class(item->event.bytes), 0);
    tensors->has_run_forward |= origin.kind == ORIGIN_FORWARD;
    if (tensors->passes_begun && origin.kind <= ORIGIN_LIBRARY)
        map_get(&tensors->recurring, item->site->index, 0);

    struct tensor *tensor = xchecked(malloc(sizeof *tensor));
    *tensor = (struct tensor){{item->event.bytes, born, item->site->index, device},
                              doing,
                              tensors->passes_begun,
                              tensors->passes_ended,
                              tensors->ooms,
                              .follows_forward = tensors->has_run_forward};
    map_get(&tensors->live, item->event.key, device)->pointer = tensor;
    if (doing & TRACE_IN_STEP)
        map_get(&tensors->in_step, item->event.key, device)->pointer = tensor;
    return tensor;
}

static struct tensor *take_from(struct map *map, uint64_t address, uint32_t device)
{
    struct map_entry *entry = map_find(map, address, device);
    struct tensor *tensor = entry ? entry->pointer : NULL;
    if (entry)
        map_remove(map, entry);
    return tensor;
}

struct tensor *tensors_take(struct tensors *tensors, uint64_t address, uint32_t device)
{
    take_from(&tensors->in_step, address, device);
    return take_from(&tensors->live, address, device);
}

bool tensors_note_phase(struct tensors *tensors, enum trace_phase_kind phase)
{
    if (phase == TRACE_STEP_ENDED) {
        for (struct map_entry *entry = NULL; (entry = map_next(&tensors->in_step, entry));)
            ((struct tensor *)entry->pointer)->outlived_step = true;
        map_free(&tensors->in_step);
        return true;
    }
    if (phase != TRACE_PASS_ENDED && phase != TRACE_OOM_RAISED)
        return false;
    bool was_in_pass = tensors->is_in_pass;
    tensors->is_in_pass = false;
    tensors->passes_ended += was_in_pass;
    if (was_in_pass && phase == TRACE_OOM_RAISED)
        tensors->failed_pass = tensors->passes_ended;
    tensors->ooms += phase == TRACE_OOM_RAISED;
    return was_in_pass || phase == TRACE_OOM_RAISED;
}

bool tensor_may_be_saved(const struct tensor *tensor, struct origin origin)
{
    return origin.kind == ORIGIN_FORWARD && !origin.is_checkpointed &&
           tensor->doing == TRACE_WITH_GRAD;
}

/* For one that no module made: a hand-written model's, or one that a library loaded. */
static bool seems_weight(const struct tensors *tensors, const struct tensor *tensor,
                         enum origin_kind kind)
{
    if (kind > ORIGIN_LIBRARY || tensor->passes_begun ||
        map_find(&tensors->recurring, tensor->block.site, 0))
        return false;
    if (kind == ORIGIN_LIBRARY && !tensor->follows_forward)
        return true;
    /* Beside modules, what the script itself made and kept is more likely its data. */
    return tensors->passes_begun >= 2 && (kind == ORIGIN_LIBRARY || !has_modules(tensors));
}

enum role tensors_role(const struct tensors *tensors, const struct tensor *tensor,
                       struct origins *origins, const struct site *site)
{
    struct origin origin = origins_of(origins, site);
    if (origin.kind == ORIGIN_MODULE)
        return ROLE_WEIGHTS;
    if (origin.kind == ORIGIN_BUCKETS)
        return ROLE_GRADIENTS;
    if (tensor->doing & TRACE_IN_STEP)
        return tensor->outlived_step ? ROLE_OPTIMIZER : ROLE_IN_STEP;
    bool in_backward = tensor->doing & TRACE_IN_BACKWARD;
    /* An error ends a forward pass before the backward pass that its tensors were kept for. */
    bool lasted = in_backward ? tensors->passes_ended != tensor->passes_ended
                              : tensors->passes_begun != tensor->passes_begun ||
                                    tensors->ooms != tensor->ooms;
    if (lasted && origin.kind == ORIGIN_OPTIMIZER && !tensor->was_in_closure)
        return ROLE_OPTIMIZER;
    if (lasted && origins_is_workspace(origins, site))
        return ROLE_TEMPORARY;
    /* An error keeps its pass's temporaries alive too. */
    if (in_backward && lasted &&
        (tensor->passes_ended + 1 != tensors->failed_pass ||
         is_sized_as_a_weight(tensors, tensor->block.bytes)))
        return ROLE_GRADIENTS;
    if (in_backward)
        return origin.kind == ORIGIN_FORWARD && origin.is_checkpointed ? ROLE_KEPT : ROLE_TEMPORARY;
    if (seems_weight(tensors, tensor, origin.kind))
        return ROLE_WEIGHTS;
    if (lasted)
        return tensor_may_be_saved(tensor, origin) ? ROLE_SAVED : ROLE_KEPT;
    bool is_data = origin.kind == ORIGIN_SCRIPT || origin.kind == ORIGIN_INPUT;
    return is_data || origin.kind == ORIGIN_FORWARD ? ROLE_UNSAVED : ROLE_TEMPORARY;
}

void tensors_free(struct tensors *tensors)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&tensors->live, entry));)
        free(entry->pointer);
    map_free(&tensors->live);
    map_free(&tensors->in_step);
    map_free(&tensors->recurring);
    map_free(&tensors->weight_sizes);
}
