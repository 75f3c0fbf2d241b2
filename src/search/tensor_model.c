#include "search/tensor_model.h"

#include "search/usage.h"

#include <math.h>

/* A tensor that grew by less is the same one, in another block. */
#define SAME_TENSOR_BYTES (2 << 20)
/* The allocator may ask the driver for this much more than the tensor that it needs. */
#define ROUNDING_BYTES (20 << 20)
/* An unseen cap is taken to lie this far from what was granted to what was refused. */
#define CAP_SHARE 0.8

/* The rest were chosen on bench/search/curves/tuning. */

/* Fragments of the cache keep the edge below the ceiling. Each band has a weight, and reaches down
 * by a share of the tensors' room, in which this part of their floor counts. */
static const double tight_weight = 0.42, tight_share = 0.034;
static const double loose_weight = 0.2, loose_share = 0.25, floor_part = 0.45;
/* Often what is lost is one block for the largest tensor: a band and a bump, in shares of that. */
static const double below_weight = 0.2, below_reach = 0.9;
static const double block_weight = 0.15, block_reach = 0.8, block_width = 0.2;
/* A phase that was still hidden may bring the ceiling down as far as its lowest. */
static const double hidden_weight = 0.11;
/* A workspace that is given up when memory is short lets a size pass above it. */
static const double above_weight = 0.05, above_width = 0.02;

/* The cache keeps one pattern over a range of sizes, in which it grows with the batch. So the room
 * that a pass left shows where its pattern ends, and what a failure lacked shows where its pattern
 * starts to fail. Each is given this many times the weight that lies in a window around it. */
static const double window_share = 0.06;
static const double clean_end_pull = 1.7, recovered_end_pull = 0.75, start_pull = 4.3;
/* Their widths, in samples and as shares of the distance from the trial. */
static const double end_width = 0.5, end_share = 0.06, start_width = 0.27, start_share = 0.08;
/* Edges this many widths beyond them lose this share of their weight. */
static const double end_margin = 1.2, end_doubt = 0.8, start_margin = 2.6, start_doubt = 0.8;
/* How much of the cache's idle part grows with the batch. */
static const double idle_growth = 0.9;

/* The most by which a guess at the ceiling is raised for passes that the optimizer hides. */
static const double most_depth = 2.2;

static bool has_tensors(const struct sample *sample)
{
    return sample->live.is_tensors && usage_is_live(sample);
}

double tensor_model_usable_bytes(const struct bracket *bracket, double limit_bytes)
{
    double held_bytes = (double)bracket->passed->peak_bytes, usable_bytes = limit_bytes;
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));) {
        double wanted_bytes = (double)sample->live.wanted_bytes;
        if (sample->verdict == VERDICT_OOM && wanted_bytes > held_bytes &&
            wanted_bytes + ROUNDING_BYTES < limit_bytes)
            usable_bytes = fmin(usable_bytes, held_bytes + CAP_SHARE * (wanted_bytes - held_bytes));
    }
    return usable_bytes;
}

static void keep_lower(struct tensor_model *line, double batch, double room_bytes,
                       double sample_bytes)
{
    if (sample_bytes <= 0)
        return;
    double ceiling = batch + fmax(0, room_bytes) / sample_bytes;
    if (!line->known || ceiling < line->ceiling)
        *line = (struct tensor_model){true, sample_bytes, ceiling, 0};
}

struct tensor_model tensor_model_of(const struct bracket *bracket, double limit_bytes)
{
    const struct sample *near = bracket->passed;
    const struct sample *far = samples_below(bracket->trusted, near, USAGE_WELL_BELOW, has_tensors);
    struct tensor_model line = {0};
    if (!far || !has_tensors(near))
        return line;
    double batch = bracket_linear_size(bracket, near->batch);
    double span = batch - bracket_linear_size(bracket, far->batch);
    keep_lower(&line, batch, limit_bytes - (double)near->live.peak_bytes,
               ((double)near->live.peak_bytes - (double)far->live.peak_bytes) / span);
    /* At small sizes the optimizer's step hides the passes, so they have a line of their own. */
    if (near->live.pass_bytes && far->live.pass_bytes)
        keep_lower(&line, batch, limit_bytes - (double)near->live.pass_bytes,
                   ((double)near->live.pass_bytes - (double)far->live.pass_bytes) / span);
    if (!line.known)
        return line;
    /* A weight does not grow with the batch, and an activation does so in proportion. */
    double largest_bytes = (double)near->live.largest_bytes;
    if (near->live.largest_bytes > far->live.largest_bytes + SAME_TENSOR_BYTES)
        largest_bytes *= line.ceiling / batch;
    line.block = largest_bytes / line.sample_bytes;
    return line;
}

/* Where they would reach the limit if all that a pass adds grew with the batch. */
static double lowest_ceiling(const struct bracket *bracket, double limit_bytes)
{
    const struct sample *passed = bracket->passed;
    double floor_bytes = (double)passed->live.floor_bytes;
    double step_bytes = (double)(passed->live.pass_bytes ?: passed->live.peak_bytes) - floor_bytes;
    if (!has_tensors(passed) || step_bytes <= 0)
        return 0;
    return bracket_linear_size(bracket, passed->batch) *
           fmax(1, (limit_bytes - floor_bytes) / step_bytes);
}

double tensor_model_guess_ceiling(const struct bracket *bracket, double limit_bytes)
{
    const struct live *live = &bracket->passed->live;
    double lowest = lowest_ceiling(bracket, limit_bytes);
    if (live->pass_bytes <= live->floor_bytes || live->peak_bytes <= live->pass_bytes)
        return lowest;
    /* Under the optimizer's peak, much of what a pass adds is gradients, which do not grow. */
    double depth = (double)(live->peak_bytes - live->floor_bytes) /
                   (double)(live->pass_bytes - live->floor_bytes);
    return lowest * fmin(depth, most_depth);
}

static double weight_around(const struct belief *belief, double centre, double reach)
{
    return belief_weight_below(belief, centre + reach) -
           belief_weight_below(belief, fmax(0, centre - reach));
}

static void add_band_below(struct belief *belief, double weight, double top, double width)
{
    belief_add_band(belief, weight, top - width, width);
}

static void believe_fragments(struct belief *belief, struct tensor_model line,
                              const struct bracket *bracket, double limit_bytes)
{
    const struct sample *passed = bracket->passed;
    double top = line.ceiling;
    double room = top + floor_part * (double)passed->live.floor_bytes / line.sample_bytes;
    add_band_below(belief, tight_weight, top, tight_share * room);
    add_band_below(belief, loose_weight, top, loose_share * room);
    if (line.block > 0) {
        add_band_below(belief, below_weight, top, below_reach * line.block);
        belief_add_bump(belief, block_weight, top - block_reach * line.block,
                        block_width * line.block);
    }
    double lowest = fmin(top, lowest_ceiling(bracket, limit_bytes));
    add_band_below(belief, hidden_weight, top, top - (1 - loose_share) * lowest);
    belief_add_bump(belief, above_weight, top, above_width * top);
}

static void believe_patterns(struct belief *belief, struct tensor_model line,
                             const struct bracket *bracket, double limit_bytes)
{
    const struct sample *passed = bracket->passed, *failed = bracket->failed;
    const struct belief before = *belief;
    double window = window_share * line.ceiling,
           batch = bracket_linear_size(bracket, passed->batch);

    double idle_bytes = (double)(passed->peak_bytes - passed->live.peak_bytes);
    double ahead = fmax(0, limit_bytes - (double)passed->peak_bytes) /
                   (line.sample_bytes + idle_growth * idle_bytes / batch);
    double end = batch + ahead, width = end_width + end_share * ahead;
    /* A token is often far smaller than a page, and the last page may still have room for many. */
    if (bracket->is_curved) {
        end += PAGE_BYTES / line.sample_bytes / 2;
        width += PAGE_BYTES / line.sample_bytes / 2;
    }
    double pull = passed->verdict == VERDICT_FITS ? clean_end_pull : recovered_end_pull;
    belief_add_bump(belief, pull * weight_around(&before, end, window), end, width);
    belief->least = fmax(0, end - end_margin * width);
    belief->doubt_below = end_doubt;

    double floor_bytes = (double)passed->live.floor_bytes;
    double wanted_bytes = failed ? (double)failed->live.wanted_bytes : 0;
    if (!failed || wanted_bytes <= fmax(limit_bytes, floor_bytes))
        return;
    double failed_linear = bracket_linear_size(bracket, failed->batch);
    double back = failed_linear * (wanted_bytes - limit_bytes) / (wanted_bytes - floor_bytes);
    double start = failed_linear - back;
    width = start_width + start_share * back;
    belief_add_bump(belief, start_pull * weight_around(&before, start, window), start, width);
    belief->most = fmax(belief->least, start + start_margin * width);
    belief->doubt_above = start_doubt;
}

void tensor_model_believe(struct belief *belief, struct tensor_model line,
                          const struct bracket *bracket, double limit_bytes)
{
    believe_fragments(belief, line, bracket, limit_bytes);
    believe_patterns(belief, line, bracket, limit_bytes);
}
