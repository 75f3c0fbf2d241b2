#include "search/curve.h"

#include "search/usage.h"

#include <math.h>

/* Attention over an image's patches grows with the fourth power of its side. */
#define MOST_POWER 4
#define HALVINGS 50

struct point {
    double size, bytes;
};

static struct point point_of(const struct sample *sample)
{
    return (struct point){(double)sample->batch, usage_bytes(sample)};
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
static struct curve curve_through(struct point low, struct point middle, struct point high)
{
    double first = slope_between(low, middle);
    double square = (slope_between(middle, high) - first) / (high.size - low.size);
    double straight = first - square * (low.size + middle.size);
    if (square <= 0)
        return (struct curve){high.size, 0, 2};
    if (straight < 0)
        return (struct curve){high.size, 1, power_through(low, middle, high)};
    double curved = 2 * square * high.size;
    return (struct curve){high.size, curved / (straight + curved), 2};
}

static bool fit(struct samples samples, struct curve *curve)
{
    const struct sample *high = samples_up_to(samples, INFINITY, usage_is_known);
    const struct sample *middle = high ? usage_below(samples, high) : NULL;
    if (!middle)
        return false;
    const struct sample *lowest = usage_below(samples, middle);
    /* The floor stands in for a size of zero. */
    struct point low =
        lowest ? point_of(lowest) : (struct point){0, (double)high->live.floor_bytes};
    if (low.bytes == 0 || usage_bytes(middle) <= low.bytes ||
        (lowest && usage_is_same(middle, lowest)))
        return false;
    *curve = curve_through(low, point_of(middle), point_of(high));
    /* Gradients lie above the floor and do not grow, which flattens the curve while they matter. */
    return lowest || curve->share == 1 || usage_bytes(middle) >= 2 * low.bytes;
}

struct curve curve_fit(struct samples samples)
{
    const struct sample *largest = samples_up_to(samples, INFINITY, usage_is_known);
    struct curve curve;
    return fit(samples, &curve) ? curve
                                : (struct curve){largest ? (double)largest->batch : 1, 1, 2};
}

double curve_linear_size(struct curve curve, double batch)
{
    if (curve.share == 0)
        return batch;
    return (1 - curve.share) * batch +
           curve.share * curve.at / curve.power * pow(batch / curve.at, curve.power);
}

double curve_size(struct curve curve, double linear)
{
    if (curve.share == 0 || linear <= 0 || isinf(linear))
        return linear;
    /* The power alone gives a size that is too large, and Newton's steps only fall from there. */
    double size = curve.at * pow(linear * curve.power / (curve.share * curve.at), 1 / curve.power);
    for (int i = 0; i < HALVINGS; i++)
        size -= (curve_linear_size(curve, size) - linear) /
                (1 - curve.share + curve.share * pow(size / curve.at, curve.power - 1));
    /* A whole size must not be lost to rounding on the way back. */
    return size * (1 + 1e-12);
}
