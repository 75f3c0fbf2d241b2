#include "search/bracket.h"

#include <math.h>

/* Measured context overhead wanders a little from run to run. */
#define SAME_PEAK_FRACTION 0.002
#define SAME_PEAK_BYTES (2.0 * 1024 * 1024)

const struct trial *bracket_next(const struct bracket *bracket, const struct trial *previous)
{
    struct trials trials = bracket->trusted;
    for (size_t i = previous ? (size_t)(previous - trials.items) + 1 : 0; i < trials.count; i++)
        if (trials_latest(trials, trials.items[i].batch) == &trials.items[i] &&
            !(trials.items[i].rejected && trials.items[i].batch % bracket->factor))
            return &trials.items[i];
    return NULL;
}

static struct bracket bracket_among(const struct batch_set *allowed, uint64_t factor,
                                    uint64_t prefer, struct trials trials)
{
    size_t from = trials_trusted_from(trials);
    struct bracket bracket = {
        .allowed = allowed,
        .factor = factor,
        .top = prefer ? batch_rank(allowed, prefer) ?: 1 : allowed->count,
        .trusted = {from ? trials.items + from : trials.items, trials.count - from},
        .set_aside = {trials.items, from},
        .all = trials,
    };
    bracket.high = bracket.top + 1;

    for (const struct trial *trial = NULL; (trial = bracket_next(&bracket, trial));) {
        uint64_t rank = batch_rank(allowed, trial->batch);
        if (verdict_passed(trial->verdict) && rank > bracket.low && rank <= bracket.top) {
            bracket.low = rank;
            bracket.passed = trial;
        }
    }
    /* A failure below a pass bounds nothing: memory is not monotonic in the batch. */
    for (const struct trial *trial = NULL; (trial = bracket_next(&bracket, trial));) {
        /* One that lies between two multiples rules out the higher. */
        uint64_t rank = batch_rank(allowed, trial->batch - 1) + 1;
        if (!verdict_passed(trial->verdict) && rank > bracket.low && rank < bracket.high) {
            bracket.high = rank;
            bracket.failed = trial;
        }
    }
    return bracket;
}

struct bracket bracket_of(const struct plan_options *options, struct trials trials)
{
    return bracket_among(options->allowed, 1, options->prefer, trials);
}

struct bracket bracket_of_multiples(const struct plan_options *options, struct trials trials,
                                    uint64_t factor, struct batch_set *storage)
{
    batch_set_multiples(storage, options->allowed, factor);
    return bracket_among(storage, factor, options->prefer, trials);
}

const struct trial *bracket_failed_confirmation(const struct bracket *bracket)
{
    return bracket->set_aside.count ? bracket->trusted.items : NULL;
}

const struct trial *bracket_rejection_of(const struct bracket *bracket, uint64_t batch)
{
    const struct trial *trial = trials_latest(bracket->all, batch);
    return trial && trial->rejected ? trial : NULL;
}

bool bracket_is_open(const struct bracket *bracket, uint64_t batch)
{
    return batch_allowed(bracket->allowed, batch) &&
           batch <= batch_at(bracket->allowed, bracket->top) &&
           !trials_latest(bracket->trusted, batch) && !bracket_rejection_of(bracket, batch);
}

const struct trial *bracket_clean_up_to(const struct bracket *bracket, double batch)
{
    const struct trial *best = NULL;
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (trial->verdict == VERDICT_FITS && (double)trial->batch <= batch &&
            (!best || trial->batch > best->batch))
            best = trial;
    return best;
}

const struct trial *bracket_flat_from(const struct bracket *bracket)
{
    const struct trial *from = bracket->passed;
    if (!from)
        return NULL;
    double peak_bytes = (double)from->peak_bytes;
    double slack_bytes = fmin(SAME_PEAK_BYTES, SAME_PEAK_FRACTION * peak_bytes);
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (verdict_passed(trial->verdict) && trial->batch < from->batch &&
            fabs((double)trial->peak_bytes - peak_bytes) <= slack_bytes)
            from = trial;
    return from;
}
