#include "search/guide.h"

#include "search/usage.h"

#include <math.h>

/* A pass lies on the other search's line if it is this near: cards differ in their contexts. */
#define SAME_LINE_SHARE 0.1
/* With less of the room filled than this, what a pass adds to the floor may be mostly gradients. */
#define LEAST_FILLED 0.25
#define MOST_GUIDED_TRIALS 4

static double load_of(struct bend bend, const struct trial *trial)
{
    return bend_load(bend, (double)trial->batch);
}

double guide_slope(struct trials trials, struct bend bend)
{
    const struct trial *near = usage_up_to(trials, INFINITY);
    const struct trial *far = near ? usage_below(trials, near) : NULL;
    if (!far)
        return 0;
    return fmax(0, usage_bytes(near) - usage_bytes(far)) /
           (load_of(bend, near) - load_of(bend, far));
}

double guide_floor_slope(const struct trial *passed, struct bend bend)
{
    if (!usage_is_live(passed) || !passed->live.floor_bytes)
        return 0;
    return fmax(0, usage_bytes(passed) - (double)passed->live.floor_bytes) / load_of(bend, passed);
}

static double slope_at(const struct plan_options *options, const struct trial *passed,
                       struct bend bend)
{
    double slope = guide_slope(options->like, bend), load = load_of(bend, passed);
    if (slope > 0) {
        const struct trial *other = usage_up_to(options->like, INFINITY);
        double expected_bytes = usage_bytes(other) + slope * (load - load_of(bend, other));
        if (fabs(usage_bytes(passed) - expected_bytes) <= SAME_LINE_SHARE * slope * load)
            return slope;
    }
    slope = guide_floor_slope(passed, bend);
    double room_bytes = (double)options->limit_bytes - (double)passed->live.floor_bytes;
    return slope * load >= LEAST_FILLED * room_bytes ? slope : 0;
}

/* A line tells from its two peaks whether memory comes in pages. */
static double page_bytes_of(struct trials like)
{
    const struct trial *near = usage_up_to(like, INFINITY);
    const struct trial *far = near ? usage_below(like, near) : NULL;
    return far && (near->peak_bytes - far->peak_bytes) % (uint64_t)PAGE_BYTES ? 1 : PAGE_BYTES;
}

/* The first passes may be so close together that they fill the same pages. */
static bool has_own_slope(struct trials trials, const struct trial *passed)
{
    const struct trial *far = usage_below(trials, passed);
    return far && (passed->live.is_tensors || far->peak_bytes != passed->peak_bytes ||
                   far->batch <= passed->batch / 2 || trials.count > MOST_GUIDED_TRIALS);
}

static uint64_t less(uint64_t bytes, double by_bytes)
{
    return bytes ? (uint64_t)fmax(1, (double)bytes - by_bytes) : 0;
}

struct trial guide_below(const struct plan_options *options, struct trials trials, struct bend bend)
{
    const struct trial *passed = usage_up_to(trials, INFINITY);
    if (!passed || has_own_slope(trials, passed))
        return (struct trial){0};
    struct trial guide = {passed->batch / 2, VERDICT_FITS, .live = passed->live};
    double fall_bytes =
        slope_at(options, passed, bend) * (load_of(bend, passed) - load_of(bend, &guide));
    if (fall_bytes <= 0)
        return (struct trial){0};
    double page_bytes = page_bytes_of(options->like);
    guide.peak_bytes = less(passed->peak_bytes, round(fall_bytes / page_bytes) * page_bytes);
    guide.live.pass_bytes = less(passed->live.pass_bytes, fall_bytes);
    guide.live.largest_bytes /= 2;
    /* A peak above that of the passes is the optimizer's, which does not grow. */
    if (!passed->live.pass_bytes || passed->live.peak_bytes <= passed->live.pass_bytes)
        guide.live.peak_bytes = less(passed->live.peak_bytes, fall_bytes);
    return guide;
}
