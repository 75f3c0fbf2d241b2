#include "search/hint.h"

#include "search/guide.h"
#include "search/rejections.h"
#include "search/usage.h"
#include "search/within.h"

#include <math.h>
#include <sys/param.h>

/* Shares of the load that ran out of memory to try next. On another card the
 * edge is only just missed. With other options it may be anywhere, and a pass tells the most. */
static const double other_card_retreats[HINT_MOST_TRIES - 1] = {0.93, 0.6};
static const double other_options_retreats[HINT_MOST_TRIES - 1] = {0.3, 0.25};
/* With no trials to compare it with, a pass may be the edge if it used this much of the limit. */
#define NEARLY_FULL 0.8

static bool is_other_card(const struct plan_options *options)
{
    return options->like_limit_bytes &&
           !trial_bytes_agree((double)options->like_limit_bytes, (double)options->limit_bytes);
}

/* The failure that ended the other search, or NULL. */
static const struct trial *bound_of_like(const struct plan_options *options)
{
    const struct trial *bound = NULL;
    uint64_t factor = rejections_factor(options->like);
    for (size_t i = 0; i < options->like.count; i++) {
        const struct trial *trial = &options->like.items[i];
        if (!verdict_passed(trial->verdict) && trial->batch > options->near &&
            !(trial->rejected && trial->batch % factor) && (!bound || trial->batch < bound->batch))
            bound = trial;
    }
    return bound;
}

static struct bend bend_of_like(const struct plan_options *options)
{
    return options->is_curved ? bend_fit(options->like, (struct trials){0}) : (struct bend){0};
}

/* The other search's answer, moved along its line to this search's limit. */
static double moved_answer(const struct plan_options *options)
{
    const struct trial *top = usage_up_to(options->like, INFINITY);
    double near = (double)options->near;
    if (!top || !top->peak_bytes || !is_other_card(options))
        return near;
    struct bend bend = bend_of_like(options);
    double load = bend_load(bend, (double)top->batch);
    double held_bytes = top->live.is_tensors ? usage_bytes(top) : (double)top->peak_bytes;
    double slope = guide_slope(options->like, bend) ?: guide_floor_slope(top, bend);
    slope = slope ?: held_bytes / load;
    double there = load + fmax(0, (double)options->like_limit_bytes - held_bytes) / slope;
    /* Half a byte keeps a size that lands exactly on the limit from being lost to rounding. */
    double here = load + ((double)options->limit_bytes + 0.5 - held_bytes) / slope;

    const struct trial *bound = bound_of_like(options);
    if (!bound || bound->verdict != VERDICT_OOM)
        return fmin(near, bend_size(bend, here));
    /* The edge fell short of the line there, and will here by the same share. */
    double least = bend_load(bend, near), most = bend_load(bend, (double)bound->batch);
    double edge = there >= least && there < most ? there : (least + most) / 2;
    return bend_size(bend, here * edge / there);
}

/* The largest allowed size up to this one that the other search's program would have taken. */
static uint64_t acceptable_up_to(const struct plan_options *options, double batch)
{
    struct batch_set multiples;
    batch_set_multiples(&multiples, options->allowed, rejections_factor(options->like));
    uint64_t most = (uint64_t)fmin(fmax(batch, 0), (double)BATCH_MAX);
    const struct batch_set *set = batch_rank(&multiples, most) ? &multiples : options->allowed;
    return batch_at(set, batch_rank(set, most) ?: 1);
}

/* The size to try after these, all of which were hinted and ran out of memory; or zero. */
static uint64_t try_after(const struct plan_options *options, struct trials trials)
{
    if (!trials.count)
        return acceptable_up_to(options, moved_answer(options));
    if (trials.count >= HINT_MOST_TRIES)
        return 0;
    const struct trial *last = &trials.items[trials.count - 1];
    /* Two sizes that ran out at the same point did so before the size mattered. */
    if (trials.count > 1 && last->peak_bytes == last[-1].peak_bytes &&
        last->live.wanted_bytes == last[-1].live.wanted_bytes)
        return 0;
    const double *retreats = is_other_card(options) ? other_card_retreats : other_options_retreats;
    double share = retreats[trials.count - 1];
    /* It needed at least what it wanted, and usually far more. */
    if (last->live.wanted_bytes)
        share = fmin(share, (double)options->limit_bytes / (double)last->live.wanted_bytes);
    struct bend bend = bend_of_like(options);
    uint64_t batch =
        acceptable_up_to(options, bend_size(bend, share * bend_load(bend, (double)last->batch)));
    return batch < last->batch && batch > batch_at(options->allowed, 1) ? batch : 0;
}

size_t hint_failures(const struct plan_options *options, struct trials trials)
{
    size_t count = 0;
    while (goal_is_hinted(options) && count < trials.count) {
        const struct trial *trial = &trials.items[count];
        if (verdict_passed(trial->verdict) ||
            trial->batch != try_after(options, (struct trials){trials.items, count}))
            break;
        count++;
        if (trial->verdict != VERDICT_OOM)
            break;
    }
    return count;
}

const struct trial *hint_misfire(const struct plan_options *options, struct trials trials)
{
    size_t count = hint_failures(options, trials);
    return count && trials.items[count - 1].verdict != VERDICT_OOM ? &trials.items[count - 1]
                                                                   : NULL;
}

uint64_t hint_opening(const struct plan_options *options, struct trials trials)
{
    if (!goal_is_hinted(options) || hint_failures(options, trials) < trials.count ||
        hint_misfire(options, trials))
        return 0;
    return try_after(options, trials);
}

uint64_t hint_closing(const struct plan_options *options, const struct bracket *bracket)
{
    const struct trial *passed = bracket->passed;
    if (!bracket->is_hinted || bracket->all.count > 1 ||
        bracket->low != batch_rank(bracket->allowed, options->near))
        return 0;
    const struct trial *twin = trials_latest(options->like, passed->batch);
    const struct trial *bound = bound_of_like(options);
    bool is_edge = twin && bound
                       ? verdict_passed(twin->verdict) && usage_is_same(passed, twin) &&
                             (bound->verdict != VERDICT_OOM || !is_other_card(options))
                       : usage_bytes(passed) >= NEARLY_FULL * (double)options->limit_bytes;
    return is_edge ? within_rung_above(bracket, bracket->low, options->within_millionths) : 0;
}
