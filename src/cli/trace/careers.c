#include "cli/trace/careers.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    HELD_TURNS = 3,
    REPEATED_TENSORS = 3,
};

static void advance(struct careers *careers, const struct career *career)
{
    if (career->doing & TRACE_IN_BACKWARD) {
        careers->now.passes += !careers->is_in_pass;
        careers->now.turns += !careers->is_in_pass;
        careers->is_in_pass = true;
        careers->is_in_model = false;
    } else if (career->origin.kind == ORIGIN_FORWARD) {
        careers->now.turns += !careers->is_in_model;
        careers->now.forward_tensors++;
        careers->last_forward = career->block.born;
        careers->is_in_model = true;
    } else if (career->is_loose || career->origin.kind == ORIGIN_INPUT) {
        careers->is_in_model = false;
    }
}

static struct clock clock_for(const struct careers *careers, const struct habit *habit)
{
    struct clock clock = careers->now;
    clock.site_tensors = habit->tensors;
    clock.site_turns = habit->turns;
    return clock;
}

static void count_as(struct careers *careers, struct career *career, enum likeness_kind kind)
{
    likeness_add(&careers->sizes, kind, career->block.bytes);
    career->kinds |= 1u << kind;
}

static void note_size(struct careers *careers, struct career *career)
{
    enum origin_operator made_by = career->origin.made_by;
    if (career->origin.kind == ORIGIN_MODULE)
        count_as(careers, career, LIKE_PARAMETER);
    if (career->is_loose) {
        career->elders = likeness_now(&careers->sizes, LIKE_LOOSE, career->block.bytes);
        count_as(careers, career, LIKE_LOOSE);
        if (career->origin.kind == ORIGIN_LIBRARY && !careers->now.turns)
            count_as(careers, career, LIKE_BUILT);
    }
    bool is_forward = career->origin.kind == ORIGIN_FORWARD;
    /* A model with no modules is the script's own lines, with gradients on. */
    if (!is_forward && !(career->is_loose && career->doing & TRACE_WITH_GRAD))
        return;
    if (made_by == OPERATOR_LAYER && career->habit->in_last_turn >= REPEATED_TENSORS)
        count_as(careers, career, LIKE_REPEATED);
    if (made_by == OPERATOR_LAYER)
        count_as(careers, career, LIKE_LAYER);
    else if (made_by == OPERATOR_PRODUCT)
        count_as(careers, career, LIKE_PRODUCT);
    else if (made_by == OPERATOR_CAST && is_forward)
        count_as(careers, career, LIKE_CAST);
}

struct career *careers_add(struct careers *careers, const struct tensor *tensor,
                           struct origin origin)
{
    struct map_entry *entry = map_get(&careers->habits, tensor->block.site, 0);
    struct habit *habit = entry->pointer = entry->pointer ?: xcalloc(1, sizeof *habit);
    struct career *career = xchecked(malloc(sizeof *career));
    *career = (struct career){
        .earlier = careers->last,
        .block = tensor->block,
        .doing = tensor->doing,
        .origin = origin,
        .habit = habit,
        .is_loose = origin.kind <= ORIGIN_LIBRARY && !(tensor->doing & TRACE_IN_BACKWARD) &&
                    origin.made_by != OPERATOR_WORKSPACE,
    };
    if (careers->last)
        careers->last->later = career;
    careers->last = career;
    advance(careers, career);
    if (!habit->tensors++ || habit->last_turn != careers->now.turns) {
        habit->turns++;
        habit->last_turn = careers->now.turns;
        habit->in_last_turn = 0;
    }
    habit->in_last_turn++;
    career->birth = clock_for(careers, habit);
    note_size(careers, career);
    return career;
}

static void forget_size(struct careers *careers, struct career *career)
{
    if (career->habit->turns == 1 && career->age.turns >= HELD_TURNS)
        count_as(careers, career, LIKE_HELD);
    for (enum likeness_kind kind = 0; kind < LIKE_KINDS; kind++)
        if (career->kinds & 1u << kind)
            likeness_remove(&careers->sizes, kind, career->block.bytes);
    careers->gradient_bytes -= career->is_gradient ? career->block.bytes : 0;
}

void careers_take(struct careers *careers, struct career *career, uint64_t item)
{
    if (career->earlier)
        career->earlier->later = career->later;
    *(career->later ? &career->later->earlier : &careers->last) = career->earlier;

    struct clock now = clock_for(careers, career->habit), birth = career->birth;
    career->age =
        (struct clock){now.passes - birth.passes, now.turns - birth.turns,
                       now.forward_tensors - birth.forward_tensors,
                       now.site_tensors - birth.site_tensors, now.site_turns - birth.site_turns};
    career->died = item;
    career->died_in_pass = careers->is_in_pass;
    career->met_error = careers->last_error > career->block.born;
    career->habit->hoards |= career->age.site_turns >= 2 && !career->died_in_pass;
    forget_size(careers, career);
}

/* They are wanted before they go, which may be as late as the weights do. */
static void note_gradients(struct careers *careers)
{
    for (struct career *career = careers->last;
         career && career->doing & TRACE_IN_BACKWARD && career->birth.passes == careers->now.passes;
         career = career->earlier) {
        if (career->origin.made_by == OPERATOR_WORKSPACE || career->origin.kind == ORIGIN_MODULE)
            continue;
        career->is_gradient = true;
        count_as(careers, career, LIKE_GRADIENT);
        careers->gradient_bytes += career->block.bytes;
        careers->largest_gradient_bytes = MAX(careers->largest_gradient_bytes, career->block.bytes);
    }
    careers->most_gradient_bytes = MAX(careers->most_gradient_bytes, careers->gradient_bytes);
}

void careers_note_phase(struct careers *careers, enum trace_phase_kind phase, uint64_t item)
{
    if (phase == TRACE_STEP_ENDED) {
        careers->has_stepped = true;
        return;
    }
    if (phase == TRACE_OOM_RAISED)
        careers->last_error = item;
    else if (careers->is_in_pass)
        note_gradients(careers);
    careers->is_in_pass = false;
}

void careers_note_mark(struct careers *careers)
{
    careers->now.turns++;
}

void careers_free(struct careers *careers)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&careers->habits, entry));)
        free(entry->pointer);
    map_free(&careers->habits);
    likeness_free(&careers->sizes);
}
