#include "cli/trial/stop_rule.h"

/* The optimizer's state is made in its first step, so the second pass is the first to have it
 * beside it. A confirming run also sees what the second leaves of the cache. */
#define UPDATES 2
#define UPDATES_CONFIRMING 3

/* A generation's cache shows only over this many tensors, or over many steps. */
#define SETTLED_TENSORS 8000
#define SETTLED_STEPS_TENSORS 512
/* More than the evaluations that trainers begin with, and some seconds of a generation. */
#define TENSORS_OF_A_WHILE 400000

static bool is_long(const struct request *request)
{
    return request->steps > request->timed_steps;
}

static bool has_settled(const struct progress *progress, const struct request *request)
{
    if (progress->is_growing)
        return false;
    if (!progress->has_steps) /* too few kinds of kernel to find any */
        return !request->step_regex &&
               progress->tensors >= (uint64_t)SETTLED_TENSORS * (is_long(request) ? 4 : 1);
    return progress->steps_are_done && progress->timing_is_done &&
           (!progress->tensors || progress->tensors >= SETTLED_STEPS_TENSORS);
}

static bool has_trained(const struct progress *progress, const struct request *request)
{
    bool is_replaying = progress->replays >= stop_rule_steps(request);
    if (progress->updates)
        return progress->updates >=
               (is_long(request) && !is_replaying ? UPDATES_CONFIRMING : UPDATES);
    if (request->awaited == AWAIT_UPDATES)
        return false;
    return request->awaited == AWAIT_PASSES || !progress->sees_updates ||
           progress->passes + progress->replays >= STOP_RULE_PASSES_ALONE;
}

enum standing stop_rule_standing(const struct progress *progress, const struct request *request)
{
    bool is_inference = request->awaited == AWAIT_INFERENCE;
    if (!progress->is_torch)
        return progress->steps_are_done && progress->timing_is_done &&
                       !(is_inference && progress->is_growing)
                   ? STANDING_DONE
                   : STANDING_SHORT;
    if (!progress->passes && !progress->updates) {
        if (!has_settled(progress, request))
            return STANDING_SHORT;
        bool has_waited =
            request->awaited == AWAIT_SETTLING ||
            (request->awaited == AWAIT_A_WHILE && progress->tensors >= TENSORS_OF_A_WHILE);
        return is_inference || has_waited ? STANDING_DONE : STANDING_WAITING;
    }
    /* By passes even where steps are printed, each of which may hold a deep accumulation. */
    if (progress->passes + progress->replays < stop_rule_steps(request) ||
        !progress->timing_is_done || (request->step_regex && !progress->has_steps))
        return STANDING_SHORT;
    if (is_inference)
        return progress->is_growing ? STANDING_SHORT : STANDING_DONE;
    return has_trained(progress, request) ? STANDING_DONE : STANDING_WAITING;
}
