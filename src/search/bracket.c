#include "search/bracket.h"

#include "search/noise.h"
#include "search/usage.h"

#include <math.h>
#include <sys/param.h>

const struct sample *bracket_next(const struct bracket *bracket, const struct sample *previous)
{
    struct samples samples = bracket->trusted;
    for (size_t i = previous ? (size_t)(previous - samples.items) + 1 : 0; i < samples.count; i++)
        if (samples_latest(samples, samples.items[i].batch) == &samples.items[i] &&
            !(samples.items[i].rejected && samples.items[i].batch % bracket->factor))
            return &samples.items[i];
    return NULL;
}

static struct bracket bracket_among(const struct plan_options *options, const struct sizes *allowed,
                                    uint64_t factor, struct samples samples)
{
    uint32_t noise = noise_millionths(samples);
    uint64_t prefer = options->prefer;
    struct samples trusted = samples_trusted(samples);
    struct bracket bracket = {
        .allowed = allowed,
        .factor = factor,
        .top = prefer ? sizes_rank(allowed, prefer) ?: 1 : allowed->count,
        .trusted = trusted,
        .set_aside = {samples.items, samples.count - trusted.count},
        .all = samples,
        .within_millionths = MAX(options->within_millionths, noise),
        .is_curved = options->is_curved,
    };
    bracket.high = bracket.top + 1;
    if (bracket.is_curved)
        bracket.curve = curve_fit(bracket.trusted);

    for (const struct sample *sample = NULL; (sample = bracket_next(&bracket, sample));) {
        uint64_t rank = sizes_rank(allowed, sample->batch);
        if (verdict_passed(sample->verdict) && rank > bracket.low && rank <= bracket.top) {
            bracket.low = rank;
            bracket.passed = sample;
        }
    }
    /* A failure below a pass bounds nothing: memory is not monotonic in the batch. */
    for (const struct sample *sample = NULL; (sample = bracket_next(&bracket, sample));) {
        /* One that lies between two multiples rules out the higher. */
        uint64_t rank = sizes_rank(allowed, sample->batch - 1) + 1;
        if (!verdict_passed(sample->verdict) && rank > bracket.low && rank < bracket.high) {
            bracket.high = rank;
            bracket.failed = sample;
        }
    }
    return bracket;
}

struct bracket bracket_of(const struct plan_options *options, struct samples samples)
{
    return bracket_among(options, options->allowed, 1, samples);
}

struct bracket bracket_of_multiples(const struct plan_options *options, struct samples samples,
                                    uint64_t factor, struct sizes *storage)
{
    sizes_multiples(storage, options->allowed, factor);
    return bracket_among(options, storage, factor, samples);
}

double bracket_linear_size(const struct bracket *bracket, uint64_t batch)
{
    return curve_linear_size(bracket->curve, (double)batch);
}

bool bracket_is_narrow(const struct bracket *bracket, uint64_t low, uint64_t high)
{
    /* A rejected size may stand alone, and then says nothing of those above it. */
    if (high > bracket->top || (high == bracket->high && bracket->failed->rejected))
        return high == low + 1;
    uint64_t small = sizes_at(bracket->allowed, low);
    return high == low + 1 ||
           sizes_at(bracket->allowed, high) <= small + small * bracket->within_millionths / MILLION;
}

uint64_t bracket_keep_apart(const struct bracket *bracket, uint64_t low, uint64_t high,
                            uint64_t rank)
{
    const struct sizes *allowed = bracket->allowed;
    double reach = 1 + (double)bracket->within_millionths / MILLION;
    uint64_t above = sizes_rank_near(allowed, reach * (double)sizes_at(allowed, low));
    if (rank < above)
        return MIN(above, high - 1);
    if (high > bracket->top)
        return rank;
    return MIN(rank,
               sizes_rank_near(allowed, ceil((double)sizes_at(allowed, high) / reach) - 1) + 1);
}

const struct sample *bracket_failed_confirmation(const struct bracket *bracket)
{
    return bracket->set_aside.count ? bracket->trusted.items : NULL;
}

const struct sample *bracket_rejection_of(const struct bracket *bracket, uint64_t batch)
{
    const struct sample *sample = samples_latest(bracket->all, batch);
    return sample && sample->rejected ? sample : NULL;
}

bool bracket_is_open(const struct bracket *bracket, uint64_t batch)
{
    return sizes_allow(bracket->allowed, batch) &&
           batch <= sizes_at(bracket->allowed, bracket->top) &&
           !samples_latest(bracket->trusted, batch) && !bracket_rejection_of(bracket, batch);
}

const struct sample *bracket_flat_from(const struct bracket *bracket, bool by_usage)
{
    const struct sample *passed = bracket->passed, *from = passed;
    for (const struct sample *sample = NULL; (sample = bracket_next(bracket, sample));)
        if (verdict_passed(sample->verdict) && sample->batch < from->batch &&
            (by_usage ? usage_is_same(passed, sample)
                      : sample_bytes_agree((double)passed->peak_bytes, (double)sample->peak_bytes)))
            from = sample;
    return from;
}
