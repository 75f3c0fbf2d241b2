#include "cli/trace/nature.h"

#include "cli/trace/layers.h"
#include "common/size.h"

#include <sys/param.h>

enum {
    LONGEST_STEP_TURNS = 12, /* a GAN's step calls several models, and has several passes */
    HANDED_ON_TENSORS = 2,   /* a layer's result lasts until about the next layer's is made */
    TABLE_TWINS = 2,         /* an embedding and a head; repeated layers have more weights alike */
};

enum role nature_role(const struct careers *careers, const struct career *career, enum role role)
{
    const struct likeness *sizes = &careers->sizes;
    /* A batch is made again in each step, with gradients on. An update has them off. */
    bool is_like_a_batch = career->habit->turns > 1 && career->doing & TRACE_WITH_GRAD &&
                           career->age.passes <= 1 && role == ROLE_KEPT;
    if (!career->is_loose || (role != ROLE_KEPT && role != ROLE_WEIGHTS) || career->died_in_pass ||
        career->habit->hoards || is_like_a_batch)
        return role;
    uint64_t bytes = career->block.bytes;
    uint32_t gradients = likeness_most(sizes, LIKE_GRADIENT, bytes);
    if (career->elders < excess(gradients, likeness_most(sizes, LIKE_PARAMETER, bytes)))
        return ROLE_WEIGHTS;
    /* State has a tensor for every gradient, perhaps of 32 bits for 16. */
    gradients = gradients ?: likeness_most(sizes, LIKE_GRADIENT, bytes / 2);
    if (!gradients || likeness_most(sizes, LIKE_LOOSE, bytes) < gradients)
        return role;
    return careers->has_stepped ? ROLE_WEIGHTS : ROLE_OPTIMIZER;
}

bool nature_is_fresh(const struct careers *careers, const struct career *career)
{
    const struct clock *age = &career->age;
    if (career->role <= ROLE_OPTIMIZER || career->origin.made_by == OPERATOR_WORKSPACE)
        return false;
    if (career->doing & TRACE_IN_BACKWARD || (career->died_in_pass && age->passes == 1))
        return true;
    if (age->turns > LONGEST_STEP_TURNS || age->site_turns > !career->habit->hoards)
        return false;
    if (career->habit->turns > 1)
        return true;
    /* Its site ran in one turn alone, so nothing was seen to take its place. */
    if (career->origin.kind != ORIGIN_FORWARD || (age->passes && !career->met_error))
        return false;
    return career->doing & TRACE_WITH_GRAD ||
           (age->site_tensors <= HANDED_ON_TENSORS &&
            (careers->last_forward > career->died || age->forward_tensors <= HANDED_ON_TENSORS));
}

static bool is_like(const struct careers *careers, enum likeness_kind kind, uint64_t bytes,
                    enum likeness_ratio ratio)
{
    return likeness_sources(&careers->sizes, kind, bytes, ratio);
}

static uint32_t count_weights(const struct careers *careers, uint64_t bytes,
                              enum likeness_ratio ratio)
{
    uint32_t made = likeness_sources(&careers->sizes, LIKE_PARAMETER, bytes, ratio) +
                    likeness_sources(&careers->sizes, LIKE_BUILT, bytes, ratio);
    return made ?: likeness_sources(&careers->sizes, LIKE_GRADIENT, bytes, ratio);
}

static uint32_t count_narrower_weights(const struct careers *careers, uint64_t bytes)
{
    return count_weights(careers, bytes, FROM_HALF) + count_weights(careers, bytes, FROM_QUARTER);
}

/* As under autocast, or when weights are dequantized. */
static uint32_t count_cast_weights(const struct careers *careers, uint64_t bytes)
{
    if (!is_like(careers, LIKE_CAST, bytes, FROM_SAME))
        return 0;
    return count_weights(careers, bytes, FROM_DOUBLE) + count_narrower_weights(careers, bytes);
}

/* The weights that a tensor of this size may have been made from. */
static uint32_t count_sources(const struct careers *careers, uint64_t bytes)
{
    return count_weights(careers, bytes, FROM_SAME) + count_cast_weights(careers, bytes);
}

/* A layer that is applied to a whole table gives one or two results as large as the table. */
static bool is_from_layer(const struct careers *careers, uint64_t bytes, enum likeness_ratio ratio)
{
    uint32_t results = likeness_sources(&careers->sizes, LIKE_LAYER, bytes, ratio);
    if (!results || results > TABLE_TWINS || is_like(careers, LIKE_REPEATED, bytes, ratio))
        return results;
    uint32_t weights = count_weights(careers, bytes, ratio);
    return !weights || weights > TABLE_TWINS;
}

static bool is_from_batch(const struct careers *careers, uint64_t bytes, enum likeness_ratio ratio)
{
    return is_from_layer(careers, bytes, ratio) || (is_like(careers, LIKE_PRODUCT, bytes, ratio) &&
                                                    !count_sources(careers, bytes / 4 * ratio));
}

/* In another type, as a mask, or with two joined. */
static bool is_near_batch(const struct careers *careers, uint64_t bytes)
{
    return is_from_batch(careers, bytes, FROM_DOUBLE) ||
           is_from_batch(careers, bytes, FROM_FOURFOLD) || is_from_batch(careers, bytes, FROM_HALF);
}

static bool is_loaded(const struct careers *careers, const struct career *career)
{
    uint64_t bytes = career->block.bytes;
    return career->origin.kind == ORIGIN_INPUT ||
           (career->is_loose && career->origin.made_by == OPERATOR_CAST &&
            !is_like(careers, LIKE_HELD, bytes, FROM_DOUBLE) &&
            !is_like(careers, LIKE_HELD, bytes, FROM_HALF));
}

bool nature_follows_batch(const struct careers *careers, const struct career *career)
{
    enum origin_operator made_by = career->origin.made_by;
    uint64_t bytes = career->block.bytes;
    bool is_backward = career->doing & TRACE_IN_BACKWARD && career->origin.kind != ORIGIN_FORWARD;
    if (!nature_is_fresh(careers, career) || career->role == ROLE_IN_STEP ||
        made_by == OPERATOR_ON_WEIGHTS)
        return false;
    if (made_by == OPERATOR_LAYER && !is_backward)
        return is_from_layer(careers, bytes, FROM_SAME);
    /* A site that runs for more layers than there are such weights is not working on them. */
    if (count_sources(careers, bytes) >= MAX(layers_count(career), 1))
        /* Sizes are often powers of two, so it may be as large as a layer's result as well. A
         * backward pass holds several gradients of those at once, and at most one of a weight. */
        return is_from_layer(careers, bytes, FROM_SAME) &&
               (made_by == OPERATOR_ACTIVATION ||
                (is_backward && !count_cast_weights(careers, bytes)));
    if (made_by == OPERATOR_LAYER || is_from_batch(careers, bytes, FROM_SAME))
        return true;
    return !is_like(careers, LIKE_HELD, bytes, FROM_SAME) &&
           (is_near_batch(careers, bytes) || is_loaded(careers, career));
}

bool nature_is_widened_weight(const struct careers *careers, const struct career *career)
{
    uint64_t bytes = career->block.bytes;
    return career->origin.kind == ORIGIN_FORWARD && career->origin.made_by == OPERATOR_CAST &&
           bytes > MIB && count_narrower_weights(careers, bytes) &&
           !count_weights(careers, bytes, FROM_DOUBLE) &&
           !is_from_batch(careers, bytes, FROM_SAME) && !is_near_batch(careers, bytes);
}
