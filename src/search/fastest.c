#include "search/fastest.h"

#include <math.h>

/* Refining stops at sizes this close together. */
#define RESOLUTION 1.07
/* A difference counts when it exceeds this many standard errors. */
#define SIGNIFICANT 2.0
/* However noisy the timings, a size that much slower is not called equal. */
#define MAX_EXCUSED 0.2
/* Launches per step that change more than this, beyond the batch's own growth, are another unit. */
#define UNIT_CHANGE 1.8
/* Far more than a search runs: doubling takes 31 sizes at most, and refining a few for each. */
#define MAX_POINTS 512

/* All the runs of one size, pooled. */
struct point {
    const struct sample *sample; /* the latest */
    double speed;                /* zero if it failed, or cannot be compared */
    double error;                /* the standard error, as a fraction */
    unsigned runs;
};

struct points {
    struct point items[MAX_POINTS]; /* by rising size */
    size_t count;
    bool mixed_units;
};

/* One size's runs may have found different markers; only those like the latest are pooled. */
static bool poolable(const struct sample *run, const struct sample *latest)
{
    return run->batch == latest->batch && run->samples_per_second > 0 &&
           verdict_passed(run->verdict) &&
           run->launches_per_step <= UNIT_CHANGE * latest->launches_per_step &&
           latest->launches_per_step <= UNIT_CHANGE * run->launches_per_step;
}

static struct point pool(struct samples samples, const struct sample *latest)
{
    struct point point = {.sample = latest};
    double weights = 0, sum = 0, squares = 0, variance = 0, pooled = 0;
    for (EACH_SAMPLE(run, samples)) {
        point.runs += run->batch == latest->batch;
        if (!verdict_passed(latest->verdict) || !poolable(run, latest))
            continue;
        double weight = fmax(1, (double)run->steps);
        pooled++;
        weights += weight;
        sum += weight * run->samples_per_second;
        squares += weight * run->samples_per_second * run->samples_per_second;
        variance += weight * weight * run->speed_error * run->speed_error;
    }
    if (pooled == 0)
        return point;
    point.speed = sum / weights;
    point.error = sqrt(variance) / weights;
    /* Runs can differ from each other by more than their own steps do. */
    if (pooled > 1) {
        double between = fmax(0, squares / weights / (point.speed * point.speed) - 1);
        point.error = fmax(point.error, sqrt(between / (pooled - 1)));
    }
    return point;
}

static bool same_unit(const struct sample *smaller, const struct sample *larger)
{
    double growth = (double)larger->batch / (double)smaller->batch;
    return smaller->launches_per_step <= UNIT_CHANGE * larger->launches_per_step &&
           larger->launches_per_step <= UNIT_CHANGE * growth * smaller->launches_per_step;
}

static void gather(struct points *points, const struct bracket *bracket)
{
    for (const struct sample *sample = NULL;
         points->count < MAX_POINTS && (sample = bracket_next(bracket, sample));) {
        size_t at = points->count++;
        for (; at && points->items[at - 1].sample->batch > sample->batch; at--)
            points->items[at] = points->items[at - 1];
        points->items[at] = pool(bracket->trusted, sample);
    }

    const struct sample *previous = NULL;
    for (struct point *point = points->items; point < points->items + points->count; point++) {
        if (point->speed == 0)
            continue;
        if (previous && !same_unit(previous, point->sample)) {
            point->speed = 0;
            points->mixed_units = true;
        } else {
            previous = point->sample;
        }
    }
}

static double noise(const struct point *a, const struct point *b)
{
    return a == b ? 0 : SIGNIFICANT * hypot(a->error, b->error);
}

bool fastest_is_tied(double speed, double error, double best_speed, double best_error)
{
    /* A hair of slack, so that a size exactly on the tolerance is not lost to rounding. */
    double excused = fmin(SIGNIFICANT * hypot(error, best_error), MAX_EXCUSED);
    return speed > 0 && 1 - speed / best_speed <= fmax(FASTEST_TOLERANCE + 1e-9, excused);
}

static bool clearly_slower(const struct point *point, const struct point *best)
{
    return !fastest_is_tied(point->speed, point->error, best->speed, best->error);
}

/* How many of the largest sizes brought no gain over the sizes below them. */
static unsigned sizes_without_gain(const struct points *points)
{
    const struct point *leader = NULL;
    unsigned count = 0;
    for (const struct point *point = points->items; point < points->items + points->count;
         point++) {
        if (point->speed > 0 && (!leader || clearly_slower(leader, point))) {
            leader = point;
            count = 0;
        } else {
            count++;
        }
    }
    return count;
}

/* The roundest allowed size near the middle of a gap that is still worth splitting, or zero. */
static uint64_t size_between(const struct sizes *allowed, uint64_t small, uint64_t large)
{
    uint64_t low = sizes_rank(allowed, small), high = sizes_rank(allowed, large);
    if (high - low < 2 || (double)large <= RESOLUTION * (double)small)
        return 0;
    /* Matrix units favour sizes with many factors of two. */
    uint64_t margin = (large - small) / 3;
    for (uint64_t unit = BATCH_MAX; unit; unit /= 2) {
        uint64_t batch = (large - margin - 1) / unit * unit;
        if (batch > small + margin && sizes_allow(allowed, batch))
            return batch;
    }
    return sizes_at(allowed, low + (high - low) / 2);
}

/* A size between `point` and its neighbour on one side, if that one is clearly slower. */
static uint64_t refine(const struct bracket *bracket, const struct points *points,
                       const struct point *point, bool above, const struct point *best)
{
    if (above && point + 1 == points->items + points->count)
        return 0;
    if (!above && point == points->items) {
        uint64_t smallest = sizes_at(bracket->allowed, 1);
        return smallest < point->sample->batch ? smallest : 0;
    }
    const struct point *other = above ? point + 1 : point - 1;
    if (!clearly_slower(other, best))
        return 0;
    return above ? size_between(bracket->allowed, point->sample->batch, other->sample->batch)
                 : size_between(bracket->allowed, other->sample->batch, point->sample->batch);
}

static uint64_t doubled(const struct bracket *bracket)
{
    uint64_t rank = sizes_rank(bracket->allowed, 2 * bracket->passed->batch);
    rank = rank > bracket->low ? rank : bracket->low + 1;
    return sizes_at(bracket->allowed, rank < bracket->top ? rank : bracket->top);
}

struct plan fastest_next(const struct bracket *bracket, unsigned patience)
{
    struct points points = {0};
    gather(&points, bracket);
    const struct point *best = points.items, *end = points.items + points.count;
    for (const struct point *point = points.items; point < end; point++)
        if (point->speed > best->speed)
            best = point;
    if (!best->sample || best->speed == 0)
        return plan_to_end(PLAN_UNTIMED, bracket->passed);

    bool room = points.count < MAX_POINTS;
    bool patient = sizes_without_gain(&points) < patience;
    if (room && patient && !bracket->failed && bracket->low < bracket->top)
        return plan_to_run(doubled(bracket));

    const struct point *answer = points.items;
    while (answer < best && clearly_slower(answer, best))
        answer++;

    /* Before a tie or a narrow win is relied on, both sides of it are timed again. */
    bool noisy = noise(answer, best) > FASTEST_TOLERANCE;
    if (noisy && answer->runs < FASTEST_MAX_RUNS && answer->runs < best->runs)
        return plan_to_run(answer->sample->batch);
    if (noisy && best->runs < FASTEST_MAX_RUNS)
        return plan_to_run(best->sample->batch);

    /* With a plateau below the best size there is nothing to gain above it. */
    bool rising = (double)best->sample->batch < 2 * (double)answer->sample->batch;
    uint64_t batch = rising ? refine(bracket, &points, best, true, best) : 0;
    batch = batch ?: refine(bracket, &points, answer, false, best);
    if (room && batch)
        return plan_to_run(batch);

    return (struct plan){
        .state = PLAN_FOUND,
        .batch = answer->sample->batch,
        .sample = answer->sample,
        .fastest = best->sample,
        .noisy = noisy || SIGNIFICANT * answer->error > 2 * FASTEST_TOLERANCE,
        .mixed_units = points.mixed_units,
    };
}
