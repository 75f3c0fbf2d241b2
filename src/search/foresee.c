#include "search/foresee.h"

#include "search/bracket.h"
#include "search/imagine.h"
#include "search/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A trial that is less likely than this to be wanted would only slow the others down. */
#define LEAST_CHANCE 0.02
/* With no failure in sight, a guess goes no further than this many times the planner's own size. */
#define FURTHEST_FACTOR 2
#define PLAYS 5
#define MOST_PLAYED_RUNS 40
/* What recorded curves take once the first size has passed, before any slope is known; and
 * what they take from another card's answer. */
#define RUNS_WITH_NO_SLOPE 6
#define RUNS_FROM_A_HINT 3
#define GOLDEN_RATIO 1.6180339887

/* A copy of the trials, with room for more. Its items are NULL if there is no memory. */
struct future {
    const struct outlook *outlook;
    struct trial *items;
    size_t count;
};

static struct future future_of(const struct outlook *outlook, size_t room)
{
    struct trials trials = outlook->trials;
    struct future future = {outlook, calloc(trials.count + room, sizeof *trials.items),
                            trials.count};
    if (future.items && trials.count)
        memcpy(future.items, trials.items, trials.count * sizeof *trials.items);
    return future;
}

static struct trials trials_in(const struct future *future)
{
    return (struct trials){future->items, future->count};
}

static struct trial *imagine(struct future *future, const struct order *order, bool passes)
{
    struct trial trial =
        plan_imagine(&future->outlook->options, trials_in(future), order->batch, passes);
    const struct trial *earlier = trials_latest(trials_in(future), order->batch);
    if (earlier && passes && verdict_passed(earlier->verdict))
        trial = *earlier;
    for (size_t i = 0; passes && i < future->count; i++) /* no faster than the best so far */
        trial.samples_per_second =
            fmax(trial.samples_per_second, future->items[i].samples_per_second);
    trial.asked_steps = order->steps;
    trial.read_byte = order->read_byte;
    trial.confirming = order->confirming;
    trial.is_warm = false;
    trial.finished = future->count && future->items[0].finished;
    future->items[future->count] = trial;
    return &future->items[future->count++];
}

static bool next_in(const struct outlook *outlook, struct trials trials, struct order *order)
{
    struct plan plan = plan_next(&outlook->options, trials);
    return confirm_next(trials, outlook->confirm, &plan, order);
}

bool foresee_matters(const struct outlook *outlook, const struct order *order)
{
    struct order wanted;
    if (!next_in(outlook, outlook->trials, &wanted) || wanted.confirming != order->confirming)
        return false;
    if (order->confirming)
        return order->batch == wanted.batch;
    struct bracket bracket = bracket_of(&outlook->options, outlook->trials);
    bool is_inside = bracket.passed && order->batch > bracket.passed->batch &&
                     (!bracket.failed || order->batch < bracket.failed->batch);
    return order->steps == wanted.steps && order->read_byte == wanted.read_byte &&
           (is_inside || order->batch == wanted.batch);
}

static bool is_running(struct orders running, const struct order *order)
{
    for (size_t i = 0; i < running.count; i++)
        if (confirm_is_same_point(&running.items[i], order))
            return true;
    return false;
}

/* Supposes that `low`, if there is one, is the largest of them that passes. */
static double suppose(struct future *future, struct orders running, const struct order *low)
{
    const struct outlook *outlook = future->outlook;
    const struct order *high = NULL;
    for (const struct order *one = running.items; one < running.items + running.count; one++)
        if ((!low || one->batch > low->batch) && (!high || one->batch < high->batch))
            high = one;
    future->count = outlook->trials.count;
    double chance = 1;
    if (low) {
        chance = plan_chance(&outlook->options, outlook->trials, low->batch);
        imagine(future, low, true);
    }
    if (high) {
        chance -= plan_chance(&outlook->options, outlook->trials, high->batch);
        imagine(future, high, false);
    }
    return chance;
}

bool foresee_beside(const struct outlook *outlook, struct orders running, struct order *order)
{
    struct bracket bracket = bracket_of(&outlook->options, outlook->trials);
    struct order wanted, guess;
    if (!bracket.passed || !next_in(outlook, outlook->trials, &wanted))
        return false;
    struct future future = future_of(outlook, 2);
    double best = 0;
    for (size_t i = 0; future.items && i <= running.count; i++) {
        double chance = suppose(&future, running, i < running.count ? &running.items[i] : NULL);
        if (chance >= LEAST_CHANCE && chance > best &&
            next_in(outlook, trials_in(&future), &guess) &&
            (bracket.failed || guess.batch <= FURTHEST_FACTOR * wanted.batch) &&
            !is_running(running, &guess) && foresee_matters(outlook, &guess)) {
            best = chance;
            *order = guess;
        }
    }
    free(future.items);
    return best > 0;
}

struct runs_left foresee_runs(const struct outlook *outlook, bool is_warm)
{
    struct bracket bracket = bracket_of(&outlook->options, outlook->trials);
    struct order order;
    if (!next_in(outlook, outlook->trials, &order))
        return (struct runs_left){0};
    if (outlook->trials.count < 2 && !bracket.failed && !order.confirming)
        return (struct runs_left){bracket.is_hinted ? RUNS_FROM_A_HINT : RUNS_WITH_NO_SLOPE, 1};

    struct runs_left left = {0};
    struct future future = future_of(outlook, MOST_PLAYED_RUNS);
    for (int play = 0; future.items && play < PLAYS; play++) {
        future.count = outlook->trials.count;
        /* Luck is spread evenly over the plays and their runs, and is the same each time. */
        for (int run = 0; run < MOST_PLAYED_RUNS && next_in(outlook, trials_in(&future), &order);
             run++) {
            double luck = fmod((play + 0.5) / PLAYS + run * GOLDEN_RATIO, 1);
            bool passes = luck < plan_chance(&outlook->options, trials_in(&future), order.batch);
            imagine(&future, &order, passes)->is_warm = is_warm && !order.confirming;
            *(order.confirming ? &left.confirmations : &left.trials) += 1.0 / PLAYS;
        }
    }
    free(future.items);
    return left;
}
