#include "cli/trace/lives.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    HELD_TURNS = 3,
    REPEATED_TENSORS = 3,
};

static void advance(struct lives *lives, const struct life *life)
{
    if (life->doing & TRACE_IN_BACKWARD) {
        lives->now.passes += !lives->is_in_pass;
        lives->now.turns += !lives->is_in_pass;
        lives->is_in_pass = true;
        lives->is_in_model = false;
    } else if (life->origin.kind == ORIGIN_FORWARD) {
        lives->now.turns += !lives->is_in_model;
        lives->now.forward_tensors++;
        lives->last_forward = life->block.born;
        lives->is_in_model = true;
    } else if (life->is_loose || life->origin.kind == ORIGIN_INPUT) {
        lives->is_in_model = false;
    }
}

static struct clock clock_for(const struct lives *lives, const struct habit *habit)
{
    struct clock clock = lives->now;
    clock.site_tensors = habit->tensors;
    clock.site_turns = habit->turns;
    return clock;
}

static void count_as(struct lives *lives, struct life *life, enum likeness_kind kind)
{
    likeness_add(&lives->sizes, kind, life->block.bytes);
    life->kinds |= 1u << kind;
}

static void note_size(struct lives *lives, struct life *life)
{
    enum origin_operator made_by = life->origin.made_by;
    if (life->origin.kind == ORIGIN_MODULE)
        count_as(lives, life, LIKE_PARAMETER);
    if (life->is_loose) {
        life->elders = likeness_now(&lives->sizes, LIKE_LOOSE, life->block.bytes);
        count_as(lives, life, LIKE_LOOSE);
        if (life->origin.kind == ORIGIN_LIBRARY && !lives->now.turns)
            count_as(lives, life, LIKE_BUILT);
    }
    bool is_forward = life->origin.kind == ORIGIN_FORWARD;
    /* A model with no modules is the script's own lines, with gradients on. */
    if (!is_forward && !(life->is_loose && life->doing & TRACE_WITH_GRAD))
        return;
    if (made_by == OPERATOR_LAYER && life->habit->in_last_turn >= REPEATED_TENSORS)
        count_as(lives, life, LIKE_REPEATED);
    if (made_by == OPERATOR_LAYER)
        count_as(lives, life, LIKE_LAYER);
    else if (made_by == OPERATOR_PRODUCT)
        count_as(lives, life, LIKE_PRODUCT);
    else if (made_by == OPERATOR_CAST && is_forward)
        count_as(lives, life, LIKE_CAST);
}

struct life *lives_add(struct lives *lives, const struct tensor *tensor, struct origin origin)
{
    struct map_entry *entry = map_get(&lives->habits, tensor->block.site, 0);
    struct habit *habit = entry->pointer = entry->pointer ?: xcalloc(1, sizeof *habit);
    struct life *life = xcalloc(1, sizeof *life);
    *life = (struct life){
        .earlier = lives->last,
        .block = tensor->block,
        .doing = tensor->doing,
        .origin = origin,
        .habit = habit,
        .is_loose = origin.kind <= ORIGIN_LIBRARY && !(tensor->doing & TRACE_IN_BACKWARD) &&
                    origin.made_by != OPERATOR_WORKSPACE,
    };
    if (lives->last)
        lives->last->later = life;
    lives->last = map_get(&lives->by_birth, life->block.born, 0)->pointer = life;
    advance(lives, life);
    if (!habit->tensors++ || habit->last_turn != lives->now.turns) {
        habit->turns++;
        habit->last_turn = lives->now.turns;
        habit->in_last_turn = 0;
    }
    habit->in_last_turn++;
    life->birth = clock_for(lives, habit);
    note_size(lives, life);
    return life;
}

static void forget_size(struct lives *lives, struct life *life)
{
    if (life->habit->turns == 1 && life->age.turns >= HELD_TURNS)
        count_as(lives, life, LIKE_HELD);
    for (enum likeness_kind kind = 0; kind < LIKE_KINDS; kind++)
        if (life->kinds & 1u << kind)
            likeness_remove(&lives->sizes, kind, life->block.bytes);
    lives->gradient_bytes -= life->is_gradient ? life->block.bytes : 0;
}

struct life *lives_take(struct lives *lives, const struct allocation *block, uint64_t item)
{
    struct map_entry *entry = map_find(&lives->by_birth, block->born, 0);
    struct life *life = entry->pointer;
    map_remove(&lives->by_birth, entry);
    if (life->earlier)
        life->earlier->later = life->later;
    *(life->later ? &life->later->earlier : &lives->last) = life->earlier;

    struct clock now = clock_for(lives, life->habit), birth = life->birth;
    life->age =
        (struct clock){now.passes - birth.passes, now.turns - birth.turns,
                       now.forward_tensors - birth.forward_tensors,
                       now.site_tensors - birth.site_tensors, now.site_turns - birth.site_turns};
    life->died = item;
    life->died_in_pass = lives->is_in_pass;
    life->met_error = lives->last_error > block->born;
    life->habit->hoards |= life->age.site_turns >= 2 && !life->died_in_pass;
    forget_size(lives, life);
    return life;
}

/* They are wanted before they go, which may be as late as the weights do. */
static void note_gradients(struct lives *lives)
{
    for (struct life *life = lives->last;
         life && life->doing & TRACE_IN_BACKWARD && life->birth.passes == lives->now.passes;
         life = life->earlier) {
        if (life->origin.made_by == OPERATOR_WORKSPACE || life->origin.kind == ORIGIN_MODULE)
            continue;
        life->is_gradient = true;
        count_as(lives, life, LIKE_GRADIENT);
        lives->gradient_bytes += life->block.bytes;
        lives->largest_gradient_bytes = MAX(lives->largest_gradient_bytes, life->block.bytes);
    }
    lives->most_gradient_bytes = MAX(lives->most_gradient_bytes, lives->gradient_bytes);
}

void lives_note_phase(struct lives *lives, enum trace_phase_kind phase, uint64_t item)
{
    if (phase == TRACE_STEP_ENDED) {
        lives->has_stepped = true;
        return;
    }
    if (phase == TRACE_OOM_RAISED)
        lives->last_error = item;
    else if (lives->is_in_pass)
        note_gradients(lives);
    lives->is_in_pass = false;
}

void lives_note_mark(struct lives *lives)
{
    lives->now.turns++;
}

void lives_free(struct lives *lives)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&lives->habits, entry));)
        free(entry->pointer);
    map_free(&lives->habits);
    map_free(&lives->by_birth);
    likeness_free(&lives->sizes);
}
