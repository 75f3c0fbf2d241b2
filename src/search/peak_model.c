#include "search/peak_model.h"

#include "search/usage.h"

#include <math.h>

/* Sizes closer than this give a slope that is mostly the allocator's rounding. */
#define WELL_BELOW 0.6

/* These were chosen on recorded curves. Each guess at the edge has a weight, and a
 * width in shares of the distance to the line's edge and of that edge itself. */
struct weighting {
    double weight, of_distance, of_edge;
};

/* The line holds to the page: the weight by what a third size showed, and its band's share. */
static const double straight_weight = 4, untested_weight = 0.5, bent_weight = 0.1, band_share = 0.7;
/* The band reaches this share of the slope's rounding to each side; the bump is this narrow. */
static const double band_reach = 0.4, bump_width = 0.2;
/* It holds roughly, or its slope is well off. */
static const struct weighting rough_guesses[] = {{0.4, 0.05, 0.005}, {0.1, 0.3, 0.01}};
/* A caching allocator gives memory back when refused, and so gets some way past the line. */
static const struct weighting cache_guesses[] = {{0.15, 0, 0.06}, {0.25, 0, 0.3}, {0.12, 0, 1}};
/* Its peak then starts on a slightly flatter line, and may do so again, less likely each time. */
static const struct weighting restart_guess = {0.2, 0.05, 0};
static const double restart_slope = 0.9, restart_decay = 0.7, restart_least_width = 0.3;
/* On a line of requests, the edge is on the stair that the least overhead or the largest buffer
 * points to, on another within the slack, on none, or only near. */
static const double full_pages_share = 0.2, one_shape_share = 0.25, stairs_share = 0.15,
                    slack_share = 0.3, near_share = 0.1;
/* The slack at the edge may be this many times the most that was seen. */
static const double slack_reach = 1.3;
/* On a curve, this share of the weight lies around the slack's far end, as more may be lost. */
static const double past_slack_share = 0.3;
/* Round sizes fill their pages and show no slack, so this share of the edge is assumed. */
static const double least_slack_share = 0.005;

/* How much more than its requests the program held, in the sizes that were never refused. */
struct overhead {
    double least_bytes, most_bytes;
};

/* False if the requests are not known, or if the peak does not follow them. */
static bool overhead_of(const struct bracket *bracket, const struct sample *far,
                        const struct sample *near, struct overhead *overhead)
{
    *overhead = (struct overhead){INFINITY, 0};
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));) {
        const struct live *live = &sample->live;
        if (sample->verdict != VERDICT_FITS)
            continue;
        if (live->is_tensors || !live->peak_bytes || live->peak_bytes > sample->peak_bytes)
            return false;
        double bytes = (double)(sample->peak_bytes - live->peak_bytes);
        overhead->least_bytes = fmin(overhead->least_bytes, bytes);
        overhead->most_bytes = fmax(overhead->most_bytes, bytes);
    }
    double growth_bytes = (double)near->live.peak_bytes - (double)far->live.peak_bytes;
    return growth_bytes > 0 &&
           overhead->most_bytes - overhead->least_bytes < growth_bytes / 2 + PAGE_BYTES;
}

static double height_of(const struct peak_model *line, const struct sample *sample)
{
    return (double)(line->is_of_requests ? sample->live.peak_bytes : sample->peak_bytes);
}

/* The distance so far is for the room that `near` left, but its pages have room in them too. */
static void follow_requests(struct peak_model *line, const struct sample *near,
                            struct overhead overhead, bool is_curved)
{
    double batch = (double)near->batch, buffer_bytes = (double)near->live.largest_bytes / batch;
    if (!is_curved && buffer_bytes > 0 && near->live.largest_bytes % near->batch == 0 &&
        buffer_bytes <= line->sample_bytes) {
        line->stair = PAGE_BYTES / buffer_bytes;
        line->stair_edge = ceil(batch / line->stair) * line->stair + line->distance;
    }
    double unused_bytes = (double)(near->peak_bytes - near->live.peak_bytes) - overhead.least_bytes;
    line->distance += unused_bytes / line->sample_bytes;
    line->slack = slack_reach * fmax(0, overhead.most_bytes - overhead.least_bytes - PAGE_BYTES) /
                  line->sample_bytes;
}

struct peak_model peak_model_of(const struct bracket *bracket, double limit_bytes)
{
    const struct sample *near = samples_up_to(bracket->trusted, INFINITY, sample_is_clean);
    const struct sample *far =
        near ? samples_below(bracket->trusted, near, WELL_BELOW, sample_is_clean) : NULL;
    if (!far || far->peak_bytes >= near->peak_bytes)
        return (struct peak_model){0};

    struct overhead overhead;
    struct peak_model line = {true, .is_of_requests = overhead_of(bracket, far, near, &overhead)};
    double linear = bracket_linear_size(bracket, near->batch);
    double span = linear - bracket_linear_size(bracket, far->batch);
    line.sample_bytes = (height_of(&line, near) - height_of(&line, far)) / span;
    bool paged = (near->peak_bytes - far->peak_bytes) % (uint64_t)PAGE_BYTES == 0;
    double page_bytes = paged ? PAGE_BYTES : 1;
    double pages_left = floor(fmax(0, limit_bytes - (double)near->peak_bytes) / page_bytes);
    line.distance = pages_left * page_bytes / line.sample_bytes;
    line.grain = page_bytes / line.sample_bytes;
    if (line.is_of_requests)
        follow_requests(&line, near, overhead, bracket->is_curved);
    else
        line.rounding = line.grain * line.distance / span;
    line.edge = linear + line.distance;
    /* A curve was fitted to a third peak, which therefore cannot vouch for it. */
    const struct sample *fitted =
        bracket->is_curved && !line.is_of_requests ? usage_below(bracket->trusted, far) : NULL;
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));) {
        line.recoveries += sample->verdict == VERDICT_RECOVERED;
        if (sample->verdict != VERDICT_FITS || sample == near || sample == far || sample == fitted)
            continue;
        double back = linear - bracket_linear_size(bracket, sample->batch);
        double miss_bytes =
            height_of(&line, near) - back * line.sample_bytes - height_of(&line, sample);
        line.bent |= fabs(miss_bytes) > PAGE_BYTES * (1 + back / span);
        line.straight = !line.bent;
    }
    return line;
}

static double width_of(struct weighting guess, double distance, double edge)
{
    return guess.of_distance * distance + guess.of_edge * edge;
}

static void believe_peaks(struct belief *belief, struct peak_model line, double weight)
{
    belief_add_band(belief, band_share * weight, line.edge - band_reach * line.rounding,
                    line.grain + 2 * band_reach * line.rounding);
    belief_add_bump(belief, (1 - band_share) * weight, line.edge + line.grain / 2,
                    bump_width * (line.grain + line.rounding));
}

/* Buffers of one shape all take a new page at the same size, so the peak climbs in stairs, and the
 * limit is likeliest to be crossed by the tallest. */
static void believe_pages(struct belief *belief, struct peak_model line, double weight)
{
    double other = line.stair > 0 ? line.stair_edge : line.edge;
    double start = fmin(line.edge - line.slack, other);
    double width = fmax(line.edge, other) + line.grain - start;
    belief_add_stairs(belief, full_pages_share * weight, line.edge, line.grain, line.stair);
    belief_add_stairs(belief, one_shape_share * weight, other, line.grain, line.stair);
    belief_add_stairs(belief, stairs_share * weight, start, width, line.stair);
    belief_add_band(belief, slack_share * weight, start, width);
    belief_add_bump(belief, near_share * weight, start + width / 2, width / 2);
}

/* On a curve, buffers grow at several rates, so the edge may be anywhere within their slack. */
static void believe_slack(struct belief *belief, struct peak_model line, double weight)
{
    line.slack = fmax(line.slack, least_slack_share * line.edge);
    double width = line.slack + line.grain;
    belief_add_band(belief, (1 - past_slack_share) * weight, line.edge - line.slack, width);
    belief_add_bump(belief, past_slack_share * weight, line.edge - line.slack, width / 2);
}

void peak_model_believe(struct belief *belief, struct peak_model line,
                        const struct bracket *bracket, double limit_bytes)
{
    const struct sample *passed = bracket->passed;
    double exact = line.straight ? straight_weight : line.bent ? bent_weight : untested_weight;
    if (line.is_of_requests && bracket->is_curved)
        believe_slack(belief, line, exact);
    else if (line.is_of_requests)
        believe_pages(belief, line, exact);
    else
        believe_peaks(belief, line, exact);
    for (size_t i = 0; i < sizeof rough_guesses / sizeof *rough_guesses; i++)
        belief_add_bump(belief, rough_guesses[i].weight, line.edge,
                        width_of(rough_guesses[i], line.distance, line.edge));
    for (size_t i = 0; i < sizeof cache_guesses / sizeof *cache_guesses; i++)
        belief_add_band(belief, cache_guesses[i].weight, line.edge,
                        width_of(cache_guesses[i], line.distance, line.edge));
    if (passed->verdict == VERDICT_RECOVERED) {
        double room_bytes = fmax(0, limit_bytes - (double)passed->peak_bytes);
        double distance = room_bytes / (restart_slope * line.sample_bytes);
        belief_add_bump(belief, restart_guess.weight * pow(restart_decay, line.recoveries - 1),
                        bracket_linear_size(bracket, passed->batch) + distance,
                        width_of(restart_guess, distance, line.edge) + restart_least_width);
    }
}
