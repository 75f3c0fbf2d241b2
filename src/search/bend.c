#include "search/bend.h"

#include "search/usage.h"

#include <math.h>

/* Attention over an image's patches grows with the fourth power of its side. */
#define MOST_POWER 4
#define HALVINGS 50

struct point {
    double size, bytes;
};

static struct point point_of(const struct trial *trial)
{
    return (struct point){(double)trial->batch, usage_bytes(trial)};
}

static double slope_between(struct point low, struct point high)
{
    return (high.bytes - low.bytes) / (high.size - low.size);
}

/* That of a + b * size^power through the three. */
static double power_through(struct point low, struct point middle, struct point high)
{
    double wanted = (high.bytes - middle.bytes) / (middle.bytes - low.bytes);
    double least = 2, most = MOST_POWER;
    for (int i = 0; i < HALVINGS; i++) {
        double power = (least + most) / 2;
        double ratio =
            (pow(high.size / middle.size, power) - 1) / (1 - pow(low.size / middle.size, power));
        *(ratio < wanted ? &least : &most) = power;
    }
    return least;
}

/* A parabola, unless it would have to fall at first: then the growth is steeper than a square. */
static struct bend bend_through(struct point low, struct point middle, struct point high)
{
    double first = slope_between(low, middle);
    double square = (slope_between(middle, high) - first) / (high.size - low.size);
    double straight = first - square * (low.size + middle.size);
    if (square <= 0)
        return (struct bend){high.size, 0, 2};
    if (straight < 0)
        return (struct bend){high.size, 1, power_through(low, middle, high)};
    double curved = 2 * square * high.size;
    return (struct bend){high.size, curved / (straight + curved), 2};
}

static bool fit(struct trials trials, struct bend *bend)
{
    const struct trial *high = usage_up_to(trials, INFINITY);
    const struct trial *middle = high ? usage_below(trials, high) : NULL;
    if (!middle)
        return false;
    const struct trial *lowest = usage_below(trials, middle);
    /* The floor stands in for a size of zero. */
    struct point low =
        lowest ? point_of(lowest) : (struct point){0, (double)high->live.floor_bytes};
    if (low.bytes == 0 || usage_bytes(middle) <= low.bytes ||
        (lowest && usage_is_same(middle, lowest)))
        return false;
    *bend = bend_through(low, point_of(middle), point_of(high));
    /* Gradients lie above the floor and do not grow, which flattens the curve while they matter. */
    return lowest || bend->share == 1 || usage_bytes(middle) >= 2 * low.bytes;
}

/* The same curve, scaled to a slope of 1 at another size. */
static struct bend moved_to(struct bend bend, double at)
{
    double curved = bend.share * pow(at / bend.at, bend.power - 1);
    return (struct bend){at, curved / (1 - bend.share + curved), bend.power};
}

struct bend bend_fit(struct trials trials, struct trials like)
{
    const struct trial *largest = usage_up_to(trials, INFINITY);
    double at = largest ? (double)largest->batch : 1;
    struct bend bend;
    if (fit(trials, &bend))
        return bend;
    return fit(like, &bend) ? moved_to(bend, at) : (struct bend){at, 1, 2};
}

double bend_load(struct bend bend, double batch)
{
    if (bend.share == 0)
        return batch;
    return (1 - bend.share) * batch +
           bend.share * bend.at / bend.power * pow(batch / bend.at, bend.power);
}

double bend_size(struct bend bend, double load)
{
    if (bend.share == 0 || load <= 0 || isinf(load))
        return load;
    /* The power alone gives a size that is too large, and Newton's steps only fall from there. */
    double size = bend.at * pow(load * bend.power / (bend.share * bend.at), 1 / bend.power);
    for (int i = 0; i < HALVINGS; i++)
        size -= (bend_load(bend, size) - load) /
                (1 - bend.share + bend.share * pow(size / bend.at, bend.power - 1));
    /* A whole size must not be lost to rounding on the way back. */
    return size * (1 + 1e-12);
}
