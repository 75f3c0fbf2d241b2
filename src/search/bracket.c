#include "search/bracket.h"

#include "search/guide.h"

const struct trial *bracket_next(const struct bracket *bracket, const struct trial *previous)
{
    struct trials trials = bracket->trusted;
    for (size_t i = previous ? (size_t)(previous - trials.items) + 1 : 0; i < trials.count; i++)
        if (trials_latest(trials, trials.items[i].batch) == &trials.items[i] &&
            &trials.items[i] != bracket->ignored &&
            !(trials.items[i].rejected && trials.items[i].batch % bracket->factor))
            return &trials.items[i];
    return NULL;
}

static struct bracket bracket_among(const struct plan_options *options,
                                    const struct batch_set *allowed, uint64_t factor,
                                    struct trials trials, const struct trial *ignored)
{
    uint64_t prefer = options->prefer;
    size_t from = trials_trusted_from(trials);
    struct bracket bracket = {
        .allowed = allowed,
        .factor = factor,
        .top = prefer ? batch_rank(allowed, prefer) ?: 1 : allowed->count,
        .trusted = {from ? trials.items + from : trials.items, trials.count - from},
        .set_aside = {trials.items, from},
        .all = trials,
        .ignored = ignored,
        .is_curved = options->is_curved,
        .is_hinted = goal_is_hinted(options),
    };
    bracket.high = bracket.top + 1;
    if (bracket.is_curved)
        bracket.bend =
            bend_fit(bracket.trusted, bracket.is_hinted ? options->like : (struct trials){0});
    if (bracket.is_hinted)
        bracket.guide = guide_below(options, bracket.trusted, bracket.bend);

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
    return bracket_without(options, trials, NULL);
}

struct bracket bracket_without(const struct plan_options *options, struct trials trials,
                               const struct trial *ignored)
{
    return bracket_among(options, options->allowed, 1, trials, ignored);
}

struct bracket bracket_of_multiples(const struct plan_options *options, struct trials trials,
                                    uint64_t factor, struct batch_set *storage)
{
    batch_set_multiples(storage, options->allowed, factor);
    return bracket_among(options, storage, factor, trials, NULL);
}

double bracket_load(const struct bracket *bracket, uint64_t batch)
{
    return bend_load(bracket->bend, (double)batch);
}

const struct trial *bracket_guide(const struct bracket *bracket)
{
    return bracket->guide.peak_bytes ? &bracket->guide : NULL;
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
    for (const struct trial *trial = NULL; (trial = bracket_next(bracket, trial));)
        if (verdict_passed(trial->verdict) && trial->batch < from->batch &&
            trial_bytes_agree(peak_bytes, (double)trial->peak_bytes))
            from = trial;
    return from;
}
