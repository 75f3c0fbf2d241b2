#include "search/predict.h"

#include "search/line.h"
#include "search/plateau.h"
#include "search/stride.h"
#include "search/tensors.h"
#include "search/within.h"

#include <math.h>
#include <sys/param.h>

/* How far to go with no slope to go by: after one trial, and after several with one peak. */
#define SECOND_PROBE_FACTOR 8
#define FLAT_PROBE_FACTOR 16
/* The furthest to go from a hinted size, which may be large already. */
#define HINT_PROBE_FACTOR 16
/* A curve is not followed once a size of this share of the last has taken the same memory. */
#define FLAT_SHARE 0.8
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

/* These were chosen on bench/search/curves/tuning. With tensors but no slope, a probe goes this
 * share of the way to a guess at their ceiling, and at most this many times the safe size. */
static const double guess_share = 0.73, most_over_safe = 16;
/* Their line is followed from afar below this share of its ceiling, by a size with this chance. */
static const double afar_share = 0.35, afar_chance = 0.89;

/* All that the trials suggest, in loads. Only one of the lines is believed: the tensors', if it is
 * known. */
struct forecast {
    double safe;         /* this would fit even if none of the peak were a fixed cost */
    bool memory_decides; /* a failure of another kind says that it does not */
    struct line line;
    struct tensor_line tensors;
    struct belief belief;
};

static struct forecast forecast_of(const struct bracket *bracket, double limit_bytes)
{
    const struct trial *passed = bracket->passed, *failed = bracket->failed;
    double batch = bracket_load(bracket, passed->batch);
    limit_bytes = tensors_usable_bytes(bracket, limit_bytes);
    struct forecast forecast = {
        .safe = batch * fmax(1, limit_bytes / (double)MAX(passed->peak_bytes, 1)),
        .memory_decides = !failed || failed->verdict == VERDICT_OOM,
        .line = line_of(bracket, limit_bytes),
        .tensors = tensors_line(bracket, limit_bytes),
        .belief.low = batch,
    };
    double edge = forecast.tensors.known ? forecast.tensors.ceiling
                  : forecast.line.known  ? forecast.line.edge
                                         : PREDICT_MAX_LEAP * forecast.safe / OPEN_RANGE;
    forecast.belief.high =
        failed ? bracket_load(bracket, failed->batch) : OPEN_RANGE * fmax(edge, batch);
    if (forecast.memory_decides && forecast.tensors.known)
        tensors_believe(&forecast.belief, forecast.tensors, bracket, limit_bytes);
    else if (forecast.memory_decides && forecast.line.known)
        line_believe(&forecast.belief, forecast.line, bracket, limit_bytes);
    return forecast;
}

static uint64_t rank_of_size(const struct bracket *bracket, double batch)
{
    return batch_rank(bracket->allowed, (uint64_t)fmin(batch, (double)BATCH_MAX));
}

static uint64_t rank_near(const struct bracket *bracket, double load)
{
    return rank_of_size(bracket, bend_size(bracket->bend, load));
}

/* The largest load that one pass gives reason to try. */
static double roomy_load(const struct bracket *bracket, const struct forecast *forecast,
                         double limit_bytes)
{
    /* A program may keep buffers for its batch from step to step, so the floor is not all fixed. */
    double guess = guess_share * tensors_guess_ceiling(bracket, limit_bytes);
    return fmax(forecast->safe, fmin(guess, most_over_safe * forecast->safe));
}

/* A hinted first pass may be anywhere, even at the edge, so only its own room says how far to go.
 */
static uint64_t probe_after_hint(const struct bracket *bracket, const struct forecast *forecast,
                                 double limit_bytes)
{
    if (!forecast->memory_decides || forecast->line.known || forecast->tensors.known)
        return 0;
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (verdict_passed(trial->verdict) && trial != bracket->passed)
            return 0;
    double size = bend_size(bracket->bend, roomy_load(bracket, forecast, limit_bytes));
    if (!bracket->failed)
        size = fmin(size, HINT_PROBE_FACTOR * (double)bracket->passed->batch);
    uint64_t rank = MAX(rank_of_size(bracket, size), bracket->low + 1);
    bool is_crawling =
        rank == bracket->low + 1 && bracket->failed && bracket->passed->verdict != VERDICT_FITS;
    return (rank < bracket->high || !bracket->failed) && !is_crawling ? rank : 0;
}

static uint64_t blind_curved_probe(const struct bracket *bracket, const struct forecast *forecast,
                                   double limit_bytes)
{
    bool has_slope = forecast->line.known || forecast->tensors.known;
    if (has_slope &&
        (double)plateau_start(bracket)->batch > FLAT_SHARE * (double)bracket->passed->batch)
        return 0;
    double roomy_size = bend_size(bracket->bend, roomy_load(bracket, forecast, limit_bytes));
    return rank_of_size(bracket, stride_blind(bracket, roomy_size));
}

/* With no failure and no slope, or a peak that has not moved, there is no belief to go by. */
static uint64_t blind_probe(const struct bracket *bracket, const struct forecast *forecast,
                            double limit_bytes)
{
    const struct trial *passed = bracket->passed, *flat_from = bracket_flat_from(bracket);
    double batch = bracket_load(bracket, passed->batch), safe = forecast->safe;
    bool has_slope = forecast->line.known || forecast->tensors.known;
    if (bracket->failed) {
        bool is_worthwhile = safe >= WORTHWHILE_GAIN * batch && safe < forecast->belief.high;
        return !has_slope && forecast->memory_decides && is_worthwhile ? rank_near(bracket, safe)
                                                                       : 0;
    }
    if (bracket->is_curved)
        return blind_curved_probe(bracket, forecast, limit_bytes);
    if (flat_from->batch <= passed->batch / 2) {
        /* Rounding up: the allowed size must not fall short of the range that proves it flat. */
        uint64_t proof = rank_near(bracket, (double)flat_from->batch * PLAN_FLAT_RANGE - 1) + 1;
        double leap = fmax(safe, FLAT_PROBE_FACTOR * batch);
        /* The cache can hide passes that are growing. */
        if (forecast->tensors.known && forecast->tensors.ceiling < leap)
            return 0;
        return MIN(rank_near(bracket, leap), proof);
    }
    if (has_slope)
        return 0;
    double factor = passed->verdict == VERDICT_FITS ? SECOND_PROBE_FACTOR : RECOVERED_PROBE_FACTOR;
    return rank_near(bracket, fmax(roomy_load(bracket, forecast, limit_bytes), factor * batch));
}

/* From afar, aim short: a pass brings more to predict from than a failure does. */
static uint64_t furthest_probe(const struct bracket *bracket, const struct forecast *forecast)
{
    const struct trial *passed = bracket->passed;
    const struct line *line = &forecast->line;
    double furthest = PREDICT_MAX_LEAP * forecast->safe;
    if (forecast->tensors.known) {
        if (forecast->memory_decides &&
            bracket_load(bracket, passed->batch) < afar_share * forecast->tensors.ceiling)
            return MIN(rank_near(bracket, furthest),
                       belief_split(&forecast->belief, bracket, afar_chance));
    } else if (line->known && passed->verdict == VERDICT_FITS &&
               line->distance > AFAR * line->edge) {
        double margin = line->straight ? 0 : AFAR_MARGIN * line->distance;
        furthest = fmin(furthest, fmax(forecast->safe, line->edge - margin - line->rounding / 2));
    }
    return rank_near(bracket, furthest);
}

static uint64_t best_probe(const struct bracket *bracket, const struct plan_options *options)
{
    double limit_bytes = (double)options->limit_bytes;
    struct forecast forecast = forecast_of(bracket, limit_bytes);
    uint64_t rank = bracket->is_hinted ? probe_after_hint(bracket, &forecast, limit_bytes) : 0;
    if (bracket->is_curved && !forecast.memory_decides)
        rank = stride_to_round_ceiling(bracket);
    rank = rank ?: blind_probe(bracket, &forecast, limit_bytes);
    if (rank)
        return rank;
    rank = options->within_millionths
               ? within_aim(&forecast.belief, bracket, options->within_millionths)
               : belief_split(&forecast.belief, bracket, 0.5);
    uint64_t furthest = furthest_probe(bracket, &forecast);
    return MIN(rank, furthest);
}

uint64_t predict_probe(const struct bracket *bracket, const struct plan_options *options)
{
    uint64_t rank = best_probe(bracket, options);
    if (bracket->is_curved || bracket->is_hinted)
        rank = stride_hasten(bracket, rank);
    if (bracket->is_curved)
        rank = MIN(rank, batch_rank(bracket->allowed, STRIDE_MOST_FACTOR * bracket->passed->batch));
    return MAX(rank, bracket->low + 1);
}

uint64_t predict_clean_probe(const struct bracket *bracket, uint64_t limit_bytes)
{
    struct line line = line_of(bracket, (double)limit_bytes);
    const struct trial *clean = bracket_clean_up_to(bracket, INFINITY);
    if (!clean || (!line.known && !tensors_line(bracket, (double)limit_bytes).known))
        return 0;
    uint64_t refused = bracket->passed->batch;
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (trial->batch > clean->batch && trial->batch < refused)
            refused = trial->batch;
    double edge =
        line.known ? bend_size(bracket->bend, line.edge) : ceil(CLEAN_ENOUGH * (double)refused);
    if ((double)clean->batch >= CLEAN_ENOUGH * fmin(edge, (double)refused))
        return 0;
    uint64_t rank = rank_of_size(bracket, fmin(edge, CLEAN_RETREAT * (double)refused));
    return rank > batch_rank(bracket->allowed, clean->batch) ? rank : 0;
}

double predict_chance(const struct bracket *bracket, uint64_t limit_bytes, uint64_t batch)
{
    struct forecast forecast = forecast_of(bracket, (double)limit_bytes);
    if (!forecast.belief.count && forecast.memory_decides &&
        bracket_load(bracket, batch) <= forecast.safe)
        return 1;
    return belief_chance(&forecast.belief, bracket, batch);
}
