#include "search/predict.h"

#include "search/belief.h"

#include <math.h>

#define PAGE_BYTES (2.0 * 1024 * 1024)
/* How far to go with no slope to go by: after one trial, and after several with one peak. */
#define SECOND_PROBE_FACTOR 8
#define FLAT_PROBE_FACTOR 16
/* Sizes closer than this give a slope that is mostly the allocator's rounding. */
#define WELL_BELOW 0.6
/* Shares of the first size that is refused, or predicted to be. */
#define CLEAN_ENOUGH 0.8
#define CLEAN_RETREAT 0.9

/* With no slope to go by after a size that was refused and recovered. */
#define RECOVERED_PROBE_FACTOR 2
/* A size that is sure to fit is worth a trial if it is this many times the last. */
#define WORTHWHILE_GAIN 1.5
/* With no failure yet, the edge is taken to lie below this many times the line's. */
#define OPEN_RANGE 4
/* A line is followed from afar if more than this share of the way to its edge is still to go. The
 * probe then falls short by this share of that distance. */
#define AFAR 0.5
#define AFAR_MARGIN 0.02

/* The rest were chosen on bench/search/curves/tuning. Each guess at the edge has a weight, and a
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

/* The line through the largest size that was never refused and one well below it. */
struct line {
    bool known;
    double sample_bytes;
    double edge;         /* where it meets the limit */
    double distance;     /* from the largest of the two sizes to there */
    double grain;        /* samples in a page: a peak rounded up hides up to this many */
    double rounding;     /* how far rounding in the slope could move the edge */
    unsigned recoveries; /* sizes that passed after a refusal */
    bool straight;       /* a third size lies on it, to within pages */
    bool bent;           /* a third size does not */
};

/* The largest clean size that is well below `near`, or failing that the smallest. */
static const struct trial *far_from(const struct bracket *bracket, const struct trial *near)
{
    const struct trial *far = near, *lower;
    while ((double)far->batch > WELL_BELOW * (double)near->batch &&
           (lower = bracket_clean_up_to(bracket, (double)far->batch - 1)))
        far = lower;
    return far;
}

static struct line line_of(const struct bracket *bracket, double limit_bytes)
{
    const struct trial *near = bracket_clean_up_to(bracket, INFINITY);
    const struct trial *far = near ? far_from(bracket, near) : NULL;
    if (!far || far->peak_bytes >= near->peak_bytes)
        return (struct line){0};

    double span = (double)(near->batch - far->batch);
    struct line line = {.known = true};
    line.sample_bytes = (double)(near->peak_bytes - far->peak_bytes) / span;
    bool paged = (near->peak_bytes - far->peak_bytes) % (uint64_t)PAGE_BYTES == 0;
    double page_bytes = paged ? PAGE_BYTES : 1;
    double pages_left = floor(fmax(0, limit_bytes - (double)near->peak_bytes) / page_bytes);
    line.distance = pages_left * page_bytes / line.sample_bytes;
    line.edge = (double)near->batch + line.distance;
    line.grain = page_bytes / line.sample_bytes;
    line.rounding = line.grain * line.distance / span;
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));) {
        line.recoveries += trial->verdict == VERDICT_RECOVERED;
        if (trial->verdict != VERDICT_FITS || trial == near || trial == far)
            continue;
        double back = (double)(near->batch - trial->batch);
        double miss_bytes =
            (double)near->peak_bytes - back * line.sample_bytes - (double)trial->peak_bytes;
        line.bent |= fabs(miss_bytes) > PAGE_BYTES * (1 + back / span);
        line.straight = !line.bent;
    }
    return line;
}

static double width_of(struct weighting guess, double distance, double edge)
{
    return guess.of_distance * distance + guess.of_edge * edge;
}

static void believe_line(struct belief *belief, struct line line, const struct trial *passed,
                         double limit_bytes)
{
    double exact = line.straight ? straight_weight : line.bent ? bent_weight : untested_weight;
    belief_add_band(belief, band_share * exact, line.edge - band_reach * line.rounding,
                    line.grain + 2 * band_reach * line.rounding);
    belief_add_bump(belief, (1 - band_share) * exact, line.edge + line.grain / 2,
                    bump_width * (line.grain + line.rounding));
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
                        (double)passed->batch + distance,
                        width_of(restart_guess, distance, line.edge) + restart_least_width);
    }
}

static uint64_t rank_near(const struct bracket *bracket, double batch)
{
    return batch_rank(bracket->allowed, (uint64_t)fmin(batch, (double)BATCH_MAX));
}

uint64_t predict_probe(const struct bracket *bracket, uint64_t limit_bytes)
{
    const struct trial *passed = bracket->passed;
    double batch = (double)passed->batch, limit = (double)limit_bytes;
    /* This would fit even if none of the peak were a fixed cost. */
    double safe = batch * fmax(1, limit / (double)passed->peak_bytes);
    struct line line = line_of(bracket, limit);
    const struct trial *flat_from = bracket_flat_from(bracket);

    if (!bracket->failed && flat_from->batch <= passed->batch / 2) {
        /* Rounding up: the allowed size must not fall short of the range that proves it flat. */
        uint64_t proof = rank_near(bracket, (double)flat_from->batch * PLAN_FLAT_RANGE - 1) + 1;
        uint64_t leap = rank_near(bracket, fmax(safe, FLAT_PROBE_FACTOR * batch));
        return leap < proof ? leap : proof;
    }
    bool clean = passed->verdict == VERDICT_FITS;
    if (!bracket->failed && !line.known)
        return rank_near(
            bracket, fmax(safe, (clean ? SECOND_PROBE_FACTOR : RECOVERED_PROBE_FACTOR) * batch));

    /* A failure of another kind says that memory is not what sets the edge. */
    bool memory_decides = !bracket->failed || bracket->failed->verdict == VERDICT_OOM;
    double high =
        bracket->failed ? (double)bracket->failed->batch : OPEN_RANGE * fmax(line.edge, batch);
    if (!line.known && memory_decides && safe >= WORTHWHILE_GAIN * batch && safe < high)
        return rank_near(bracket, safe);

    struct belief belief = {.low = batch, .high = high};
    if (line.known && memory_decides)
        believe_line(&belief, line, passed, limit);
    uint64_t rank = belief_split(&belief, bracket);

    /* From afar, aim short: a pass brings a peak to predict from, and a failure does not. */
    double furthest = PREDICT_MAX_LEAP * safe;
    if (line.known && clean && line.distance > AFAR * line.edge) {
        double margin = line.straight ? 0 : AFAR_MARGIN * line.distance;
        furthest = fmin(furthest, fmax(safe, line.edge - margin - line.rounding / 2));
    }
    return rank < rank_near(bracket, furthest) ? rank : rank_near(bracket, furthest);
}

uint64_t predict_clean_probe(const struct bracket *bracket, uint64_t limit_bytes)
{
    struct line line = line_of(bracket, (double)limit_bytes);
    if (!line.known)
        return 0;
    uint64_t clean = bracket_clean_up_to(bracket, INFINITY)->batch,
             refused = bracket->passed->batch;
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (trial->batch > clean && trial->batch < refused)
            refused = trial->batch;
    if ((double)clean >= CLEAN_ENOUGH * fmin(line.edge, (double)refused))
        return 0;
    uint64_t rank = rank_near(bracket, fmin(line.edge, CLEAN_RETREAT * (double)refused));
    return rank > batch_rank(bracket->allowed, clean) ? rank : 0;
}

double predict_chance(const struct bracket *bracket, uint64_t limit_bytes, uint64_t batch)
{
    const struct trial *passed = bracket->passed;
    double low = (double)passed->batch, limit = (double)limit_bytes;
    struct line line = line_of(bracket, limit);
    double safe = low * fmax(1, limit / fmax(1, (double)passed->peak_bytes));
    bool memory_decides = !bracket->failed || bracket->failed->verdict == VERDICT_OOM;
    if (!line.known && memory_decides && (double)batch <= safe)
        return 1;
    double open = line.known ? OPEN_RANGE * fmax(line.edge, low) : PREDICT_MAX_LEAP * safe;
    struct belief belief = {.low = low,
                            .high = bracket->failed ? (double)bracket->failed->batch : open};
    if (line.known && memory_decides)
        believe_line(&belief, line, passed, limit);
    return belief_chance(&belief, bracket, batch);
}

struct trial predict_pass(const struct bracket *bracket, uint64_t limit_bytes, uint64_t batch)
{
    const struct trial *passed = bracket->passed;
    double limit = (double)limit_bytes, peak_bytes = limit / 2;
    struct line line = line_of(bracket, limit);
    if (line.known)
        peak_bytes = limit - (line.edge - (double)batch) * line.sample_bytes;
    else if (passed) /* half of the peak is taken to be a fixed cost */
        peak_bytes = (double)passed->peak_bytes * (1 + (double)batch / (double)passed->batch) / 2;
    return (struct trial){batch, peak_bytes > limit ? VERDICT_RECOVERED : VERDICT_FITS,
                          .peak_bytes = (uint64_t)fmax(1, fmin(peak_bytes, limit))};
}
