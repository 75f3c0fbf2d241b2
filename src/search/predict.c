#include "search/predict.h"

#include <math.h>

#define PAGE_BYTES (2.0 * 1024 * 1024)
/* How far to go with no slope to go by: after one trial, and after several with one peak. */
#define SECOND_PROBE_FACTOR 8
#define FLAT_PROBE_FACTOR 16
/* Shares of the first size that is refused, or predicted to be. */
#define CLEAN_ENOUGH 0.8
#define CLEAN_RETREAT 0.9

/* The line through the largest size that was never refused and one well below it. */
struct line {
    bool known;
    double sample_bytes;
    double edge;     /* where it meets the limit */
    double distance; /* from the largest of the two sizes to there */
    double grain;    /* samples in a page: a peak rounded up hides up to this many */
    double rounding; /* how far rounding in the slope could move the edge */
    bool straight;   /* a third size lies on it, to within pages */
    bool bent;       /* a third size does not */
};

static struct line line_of(const struct bracket *bracket, double limit_bytes)
{
    const struct trial *near = bracket_clean_up_to(bracket, INFINITY);
    if (!near)
        return (struct line){0};
    const struct trial *far = bracket_clean_up_to(bracket, 0.6 * (double)near->batch);
    /* Failing that, the smallest. */
    for (const struct trial *lower = near;
         !far && lower && (lower = bracket_clean_up_to(bracket, (double)lower->batch - 1));)
        if (!bracket_clean_up_to(bracket, (double)lower->batch - 1))
            far = lower;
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

/* One part of the belief about the edge: a Cauchy bump, or an even spread from `at` upward. */
struct guess {
    double weight, at, width;
    bool even;
};

struct belief {
    struct guess guesses[8];
    size_t count;
    double low, high; /* what is left has the edge anywhere here, evenly in its logarithm */
    double rest;
};

static void believe(struct belief *belief, struct guess guess)
{
    guess.width = fmax(guess.width, 1e-6);
    belief->guesses[belief->count++] = guess;
}

static double within_one(double value)
{
    return fmin(1, fmax(0, value));
}

/* The weight of the edges below `batch`. */
static double weight_below(const struct belief *belief, double batch)
{
    double sum =
        belief->rest * within_one(log(batch / belief->low) / log(belief->high / belief->low));
    for (size_t i = 0; i < belief->count; i++) {
        const struct guess *guess = &belief->guesses[i];
        double offset = (batch - guess->at) / guess->width;
        sum += guess->weight * (guess->even ? within_one(offset) : 0.5 + atan(offset) / M_PI);
    }
    return sum;
}

static void believe_line(struct belief *belief, struct line line, const struct trial *passed,
                         double limit_bytes)
{
    /* The line holds to the page. */
    double exact = line.straight ? 4 : line.bent ? 0.1 : 0.5;
    believe(belief, (struct guess){0.7 * exact, line.edge - 0.4 * line.rounding,
                                   line.grain + 0.8 * line.rounding, true});
    believe(belief, (struct guess){0.3 * exact, line.edge + line.grain / 2,
                                   0.2 * (line.grain + line.rounding), false});
    /* It holds roughly. */
    believe(belief,
            (struct guess){0.4, line.edge, 0.08 * line.distance + 0.005 * line.edge, false});
    believe(belief, (struct guess){0.1, line.edge, 0.3 * line.distance + 0.01 * line.edge, false});
    /* A caching allocator gives memory back when refused, and so gets some way past the line. */
    believe(belief, (struct guess){0.15, line.edge, 0.06 * line.edge, true});
    believe(belief, (struct guess){0.25, line.edge, 0.3 * line.edge, true});
    /* Having done so, its peak starts on a new and slightly flatter line. */
    if (passed->verdict == VERDICT_RECOVERED) {
        double distance =
            fmax(0, limit_bytes - (double)passed->peak_bytes) / (0.9 * line.sample_bytes);
        believe(belief, (struct guess){0.2, (double)passed->batch + distance, 0.15 * distance + 0.3,
                                       false});
    }
}

/* The open rank that splits the belief most evenly. */
static uint64_t split(const struct belief *belief, const struct bracket *bracket)
{
    const struct batch_set *allowed = bracket->allowed;
    double least = weight_below(belief, (double)bracket->passed->batch);
    double most = weight_below(belief, bracket->failed ? (double)bracket->failed->batch : INFINITY);
    double wanted = (least + most) / 2;

    uint64_t below = bracket->low + 1, above = bracket->high - 1;
    while (above - below > 1) {
        uint64_t middle = below + (above - below) / 2;
        *(weight_below(belief, (double)batch_at(allowed, middle)) < wanted ? &below : &above) =
            middle;
    }
    double short_by = wanted - weight_below(belief, (double)batch_at(allowed, below));
    double over_by = weight_below(belief, (double)batch_at(allowed, above)) - wanted;
    return short_by <= over_by ? below : above;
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
    if (!bracket->failed && !line.known)
        return rank_near(
            bracket,
            fmax(safe, (passed->verdict == VERDICT_FITS ? SECOND_PROBE_FACTOR : 2) * batch));

    if (!line.known && bracket->failed->verdict == VERDICT_OOM && safe >= 1.5 * batch &&
        safe < (double)bracket->failed->batch)
        return rank_near(bracket, safe);

    struct belief belief = {
        .low = batch,
        .high = bracket->failed ? (double)bracket->failed->batch : 4 * fmax(line.edge, batch),
        .rest = 0.03,
    };
    /* A failure of another kind says that memory is not what sets the edge. */
    if (line.known && (!bracket->failed || bracket->failed->verdict == VERDICT_OOM))
        believe_line(&belief, line, passed, limit);
    uint64_t rank = split(&belief, bracket);

    /* From afar, aim short: a pass brings a peak to predict from, and a failure does not. */
    double furthest = PREDICT_MAX_LEAP * safe;
    if (line.known && line.distance > 0.5 * line.edge && passed->verdict == VERDICT_FITS) {
        double margin = line.straight ? 0 : 0.02 * line.distance;
        furthest = fmin(furthest, line.edge - margin - line.rounding / 2);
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
    /* Where the line has been wrong already, step back from the refusal. */
    double batch = line.edge < (double)refused ? line.edge : CLEAN_RETREAT * (double)refused;
    uint64_t rank = rank_near(bracket, batch);
    return rank > batch_rank(bracket->allowed, clean) ? rank : 0;
}
