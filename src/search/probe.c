#include "search/probe.h"

#include "search/peak_model.h"
#include "search/plateau.h"
#include "search/tensor_model.h"

#include <math.h>
#include <sys/param.h>

/* How far to go with no slope to go by: after one trial, and after several with one peak. */
#define SECOND_PROBE_FACTOR 8
#define FLAT_PROBE_FACTOR 16
/* For a curved size: the least step, while memory grows and while it does not. */
#define CURVED_FACTOR 2
#define CURVED_FLAT_FACTOR 4
/* After three probes with one outcome, the next step is this many times the last. */
#define HASTE 3
/* A longer step than this share of the size was no creeping. */
#define CREEP_SHARE 0.03
/* A curve is not followed once a size of this share of the last has taken the same memory. */
#define FLAT_SHARE 0.8
/* Shares of the first size that is refused, or predicted to be. */
#define CLEAN_ENOUGH 0.8
#define CLEAN_RETREAT 0.9

/* With no slope to go by after a size that was refused and recovered. */
#define RECOVERED_PROBE_FACTOR 2
/* A size that is sure to fit is worth a trial if it is this many times the last. */
#define WORTHWHILE_GAIN 1.5
#define LATE_FAILURE_SHARE 0.8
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

/* All that the trials suggest, in linear sizes. Only one of the lines is believed: the tensors', if
 * it is known. */
struct forecast {
    double safe;         /* this would fit even if none of the peak were a fixed cost */
    bool memory_decides; /* a failure of another kind says that it does not */
    struct peak_model line;
    struct tensor_model tensors;
    struct belief belief;
};

static struct forecast forecast_of(const struct bracket *bracket, double limit_bytes)
{
    const struct sample *passed = bracket->passed, *failed = bracket->failed;
    double batch = bracket_linear_size(bracket, passed->batch);
    limit_bytes = tensor_model_usable_bytes(bracket, limit_bytes);
    struct forecast forecast = {
        .safe = batch * fmax(1, limit_bytes / (double)MAX(passed->peak_bytes, 1)),
        .memory_decides = !failed || failed->verdict == VERDICT_OOM,
        .line = peak_model_of(bracket, limit_bytes),
        .tensors = tensor_model_of(bracket, limit_bytes),
        .belief.low = batch,
    };
    double edge = forecast.tensors.known ? forecast.tensors.ceiling
                  : forecast.line.known  ? forecast.line.edge
                                         : PROBE_MAX_LEAP * forecast.safe / OPEN_RANGE;
    forecast.belief.high =
        failed ? bracket_linear_size(bracket, failed->batch) : OPEN_RANGE * fmax(edge, batch);
    if (forecast.memory_decides && forecast.tensors.known)
        tensor_model_believe(&forecast.belief, forecast.tensors, bracket, limit_bytes);
    else if (forecast.memory_decides && forecast.line.known)
        peak_model_believe(&forecast.belief, forecast.line, bracket, limit_bytes);
    return forecast;
}

static uint64_t rank_near(const struct bracket *bracket, double linear)
{
    return sizes_rank_near(bracket->allowed, curve_size(bracket->curve, linear));
}

/* The largest linear size that one pass gives reason to try. */
static double roomy_linear(const struct bracket *bracket, const struct forecast *forecast,
                           double limit_bytes)
{
    /* A program may keep buffers for its batch from step to step, so the floor is not all fixed. */
    double guess = guess_share * tensor_model_guess_ceiling(bracket, limit_bytes);
    return fmax(forecast->safe, fmin(guess, most_over_safe * forecast->safe));
}

static uint64_t blind_curved_probe(const struct bracket *bracket, const struct forecast *forecast,
                                   double limit_bytes)
{
    double batch = (double)bracket->passed->batch,
           flat_from = (double)bracket_flat_from(bracket, true)->batch;
    if ((forecast->line.known || forecast->tensors.known) && flat_from > FLAT_SHARE * batch)
        return 0;
    bool is_flat = bracket->passed->verdict == VERDICT_FITS && flat_from <= batch / 2;
    double roomy_size = curve_size(bracket->curve, roomy_linear(bracket, forecast, limit_bytes));
    return sizes_rank_near(
        bracket->allowed, fmax(roomy_size, (is_flat ? CURVED_FLAT_FACTOR : CURVED_FACTOR) * batch));
}

/* With no failure and no slope, or a peak that has not moved, there is no belief to go by. */
static uint64_t blind_probe(const struct bracket *bracket, const struct forecast *forecast,
                            double limit_bytes)
{
    const struct sample *passed = bracket->passed, *flat_from = bracket_flat_from(bracket, false);
    double batch = bracket_linear_size(bracket, passed->batch), safe = forecast->safe;
    bool has_slope = forecast->line.known || forecast->tensors.known;
    if (bracket->failed) {
        /* One refused late, after a backward pass, was not far above the edge. */
        double share = bracket->failed->steps ? LATE_FAILURE_SHARE : 0;
        double aim = fmax(safe, share * forecast->belief.high);
        bool is_worthwhile = aim >= WORTHWHILE_GAIN * batch && aim < forecast->belief.high;
        return !has_slope && forecast->memory_decides && is_worthwhile ? rank_near(bracket, aim)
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
    return rank_near(bracket, fmax(roomy_linear(bracket, forecast, limit_bytes), factor * batch));
}

/* From afar, aim short: a pass brings more to predict from than a failure does. */
static uint64_t furthest_probe(const struct bracket *bracket, const struct forecast *forecast)
{
    const struct sample *passed = bracket->passed;
    const struct peak_model *line = &forecast->line;
    double furthest = PROBE_MAX_LEAP * forecast->safe;
    if (forecast->tensors.known) {
        if (forecast->memory_decides &&
            bracket_linear_size(bracket, passed->batch) < afar_share * forecast->tensors.ceiling)
            return MIN(rank_near(bracket, furthest),
                       belief_split(&forecast->belief, bracket, afar_chance));
    } else if (line->known && passed->verdict == VERDICT_FITS &&
               line->distance > AFAR * line->edge) {
        double margin = line->straight ? 0 : AFAR_MARGIN * line->distance;
        furthest = fmin(furthest, fmax(forecast->safe, line->edge - margin - line->rounding / 2));
    }
    return rank_near(bracket, furthest);
}

/* `wanted`, or a bolder rank if the last probes have only crept in from one end. */
static uint64_t hasten(const struct bracket *bracket, uint64_t wanted)
{
    struct samples samples = bracket->trusted;
    if (!bracket->failed || samples.count < 3)
        return wanted;
    const struct sample *last = &samples.items[samples.count - 1], *before = last - 1;
    if (verdict_passed(last->verdict) != verdict_passed(before->verdict) ||
        verdict_passed(last->verdict) != verdict_passed(before[-1].verdict))
        return wanted;
    uint64_t from = sizes_rank(bracket->allowed, before->batch),
             width = bracket->high - bracket->low;
    double creep = CREEP_SHARE + (double)bracket->within_millionths / MILLION;
    if (fabs((double)last->batch - (double)before->batch) > creep * (double)last->batch)
        return wanted;
    if (last == bracket->passed && from < bracket->low && HASTE * (bracket->low - from) < width)
        return MAX(wanted, bracket->low + MIN(HASTE * (bracket->low - from), width / 2));
    if (last == bracket->failed && from > bracket->high && HASTE * (from - bracket->high) < width)
        return MIN(wanted, bracket->high - MIN(HASTE * (from - bracket->high), width / 2));
    return wanted;
}

/* A model's table of positions usually ends at a power of two. */
static uint64_t round_ceiling(const struct bracket *bracket)
{
    uint64_t passed = bracket->passed->batch;
    double middle = sqrt((double)passed * (double)bracket->failed->batch);
    uint64_t power = (uint64_t)1 << (int)round(log2(middle));
    uint64_t rank = sizes_rank(bracket->allowed, power);
    if (rank > bracket->low && rank < bracket->high)
        return rank;
    return passed & (passed - 1) ? 0 : bracket->low + 1;
}

uint64_t probe_next(const struct bracket *bracket, uint64_t limit_bytes)
{
    struct forecast forecast = forecast_of(bracket, (double)limit_bytes);
    uint64_t rank = bracket->is_curved && !forecast.memory_decides ? round_ceiling(bracket) : 0;
    rank = rank ?: blind_probe(bracket, &forecast, (double)limit_bytes);
    if (!rank) {
        uint64_t even = bracket_keep_apart(bracket, bracket->low, bracket->high,
                                           belief_split(&forecast.belief, bracket, 0.5));
        uint64_t furthest = furthest_probe(bracket, &forecast);
        rank = MIN(even, furthest);
    }
    rank = hasten(bracket, rank);
    if (bracket->is_curved)
        rank = MIN(rank, sizes_rank(bracket->allowed, PROBE_CURVED_LEAP * bracket->passed->batch));
    return MAX(rank, bracket->low + 1);
}

uint64_t probe_for_clean(const struct bracket *bracket, uint64_t limit_bytes)
{
    struct peak_model line = peak_model_of(bracket, (double)limit_bytes);
    const struct sample *clean = samples_up_to(bracket->trusted, INFINITY, sample_is_clean);
    if (!clean || (!line.known && !tensor_model_of(bracket, (double)limit_bytes).known))
        return 0;
    uint64_t refused = bracket->passed->batch;
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));)
        if (sample->batch > clean->batch && sample->batch < refused)
            refused = sample->batch;
    double edge =
        line.known ? curve_size(bracket->curve, line.edge) : ceil(CLEAN_ENOUGH * (double)refused);
    if ((double)clean->batch >= CLEAN_ENOUGH * fmin(edge, (double)refused))
        return 0;
    uint64_t rank = sizes_rank_near(bracket->allowed, fmin(edge, CLEAN_RETREAT * (double)refused));
    return rank > sizes_rank(bracket->allowed, clean->batch) ? rank : 0;
}

struct belief probe_belief(const struct bracket *bracket, uint64_t limit_bytes)
{
    return forecast_of(bracket, (double)limit_bytes).belief;
}
