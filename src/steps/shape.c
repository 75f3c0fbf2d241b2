#include "steps/shape.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_FOR_FLOOR 4
#define LEAST_FOR_RISE 15
#define LEAST_FOR_SPREAD 8
#define LEAST_FOR_UNEVEN 12
/* The latest ones are enough, and bound the search for a period. */
#define MOST_FOR_UNEVEN 2048
#define LONGEST_PERIOD 256

/* Healthy programs stay within 1.01. */
#define UNEVEN_RATIO 1.1
/* A spread of less, as a share of all that is live, is the rounding of blocks. */
#define LEAST_SPREAD 0.025
#define SAME_RATIO 1.01
/* An evaluation now and then does not break a period. */
#define STRAY_SHARE 0.1
/* A top that was met this often is a cap, such as the optimizer's step, and no rare draw. */
#define MEETINGS_OF_A_CAP 3
#define TAIL_DAMPING 0.9
#define ENOUGH_FOR_A_TAIL 25
#define CAP_RATIO 1.003
/* Sorted samples start again with each epoch. */
#define SORTED_STRAY_SHARE 0.05

/* Part `index` of `parts` equal ones, as one stretch. */
static struct stretch part_of(struct stretches run, size_t index, size_t parts)
{
    size_t from = run.count * index / parts, to = run.count * (index + 1) / parts;
    struct stretch part = run.items[from];
    for (size_t i = from + 1; i < to; i++) {
        if (run.items[i].floor_bytes < part.floor_bytes)
            part.floor_bytes = run.items[i].floor_bytes;
        if (run.items[i].peak_bytes > part.peak_bytes)
            part.peak_bytes = run.items[i].peak_bytes;
    }
    return part;
}

uint64_t shape_floor(struct stretches run)
{
    return run.count < LEAST_FOR_FLOOR ? 0 : part_of(run, 1, 2).floor_bytes;
}

uint64_t shape_high_floor(struct stretches run)
{
    uint64_t most_bytes = 0;
    for (size_t i = 0; run.count >= LEAST_FOR_FLOOR && i < 3; i++)
        if (part_of(run, i, 3).floor_bytes > most_bytes)
            most_bytes = part_of(run, i, 3).floor_bytes;
    return most_bytes;
}

double shape_rise(struct stretches run)
{
    if (run.count < LEAST_FOR_RISE)
        return 0;
    /* A floor that holds the last step's outputs wanders, and now and then rises by chance. A
     * bounded queue has stopped rising by the end. */
    unsigned falls = 0;
    for (size_t i = 1; i < 8; i++)
        falls += part_of(run, i, 8).floor_bytes < part_of(run, i - 1, 8).floor_bytes;
    if (falls > 1 || part_of(run, 7, 8).floor_bytes <= part_of(run, 6, 8).floor_bytes)
        return 0;

    double rates[3];
    for (size_t i = 0; i < 3; i++) {
        struct stretch from = part_of(run, i, 4), to = part_of(run, i + 1, 4);
        if (to.floor_bytes <= from.floor_bytes || to.step <= from.step)
            return 0;
        rates[i] = (double)(to.floor_bytes - from.floor_bytes) / (double)(to.step - from.step);
    }
    /* The median, so that one large thing made once does not steepen a slight drift. */
    return fmax(fmin(rates[0], rates[1]), fmin(fmax(rates[0], rates[1]), rates[2]));
}

/* After the first quarter, one rise may be an evaluation, but a leak rises in both halves. */
double shape_climb(struct stretches run)
{
    if (run.count < LEAST_FOR_FLOOR)
        return 0;
    struct stretch start = run.items[run.count / 4], middle = run.items[run.count * 5 / 8];
    struct stretch end = run.items[run.count - 1];
    return start.peak_bytes < middle.peak_bytes && middle.peak_bytes < end.peak_bytes
               ? (double)(end.peak_bytes - start.peak_bytes) / (double)(end.step - start.step)
               : 0;
}

bool shape_is_growing(struct stretches run)
{
    if (run.count < 8)
        return true;
    bool floors_rise = true;
    for (size_t i = 5; i < 8; i++)
        floors_rise &= part_of(run, i, 8).floor_bytes > part_of(run, i - 1, 8).floor_bytes;
    return floors_rise || (double)part_of(run, 1, 2).peak_bytes >
                              SAME_RATIO * (double)part_of(run, 0, 2).peak_bytes;
}

static bool are_alike(double a, double b)
{
    return a <= SAME_RATIO * b && b <= SAME_RATIO * a;
}

/* As when a generator and a critic take turns: every kind of step has then been seen. */
static bool repeats_itself(const double *needs, size_t count)
{
    for (size_t period = 2; period <= count / 2 && period <= LONGEST_PERIOD; period++) {
        const double *last = needs + count - period;
        size_t strays = 0;
        for (size_t i = 0; i < count - period; i++)
            strays += !are_alike(needs[i], last[(i + period - count % period) % period]);
        if ((double)strays <= STRAY_SHARE * (double)(count - period))
            return true;
    }
    return false;
}

static int compare_needs(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Of the latest stretches. Returns how many. */
static size_t list_needs(struct stretches run, double needs[MOST_FOR_UNEVEN])
{
    size_t count = run.count < MOST_FOR_UNEVEN ? run.count : MOST_FOR_UNEVEN;
    for (size_t i = 0; i < count; i++) {
        const struct stretch *stretch = &run.items[run.count - count + i];
        needs[i] = (double)(stretch->peak_bytes - stretch->floor_bytes);
    }
    return count;
}

struct needs shape_needs(struct stretches run)
{
    double needs[MOST_FOR_UNEVEN];
    size_t count = list_needs(run, needs);
    if (!count)
        return (struct needs){0};
    qsort(needs, count, sizeof *needs, compare_needs);
    return (struct needs){(uint64_t)needs[count / 4], (uint64_t)needs[count - 1]};
}

/* Hardly a need is below the last, or above it if `sign` is negative. */
static bool is_sorted(const double *needs, size_t count, double sign)
{
    size_t strays = 0;
    for (size_t i = 1; i < count; i++)
        strays += sign * (needs[i] - needs[i - 1]) < 0 && !are_alike(needs[i], needs[i - 1]);
    return (double)strays <= SORTED_STRAY_SHARE * (double)count;
}

double shape_need_climb(struct stretches run)
{
    double needs[MOST_FOR_UNEVEN];
    size_t count = list_needs(run, needs), quarter = count / 4;
    if (count < LEAST_FOR_RISE || !is_sorted(needs, count, 1))
        return 0;
    for (size_t i = 1; i < 4; i++)
        if (needs[i * quarter] <= SAME_RATIO * needs[(i - 1) * quarter])
            return 0;
    const struct stretch *items = run.items + run.count - count;
    uint64_t steps = items[count - 2].step - items[3 * quarter].step;
    return steps ? fmax(0, needs[count - 2] - needs[3 * quarter]) / (double)steps : 0;
}

struct unevenness shape_unevenness(struct stretches run, bool is_blurred)
{
    double needs[MOST_FOR_UNEVEN];
    size_t count = list_needs(run, needs);
    if (count < LEAST_FOR_SPREAD || repeats_itself(needs, count) || is_sorted(needs, count, 1) ||
        is_sorted(needs, count, -1))
        return (struct unevenness){0};
    qsort(needs, count, sizeof *needs, compare_needs);
    size_t above = count / 4;
    double low = needs[above], high = needs[count - 1 - above], most = needs[count - 1];
    bool is_wide = high > UNEVEN_RATIO * low;
    if ((!is_wide && high - low <= LEAST_SPREAD * (high + (double)shape_floor(run))) ||
        (is_blurred && !low) || (is_blurred && are_alike(needs[count - MEETINGS_OF_A_CAP], most)))
        return (struct unevenness){0};
    double spread = 1 - low / high;
    if (count < LEAST_FOR_UNEVEN || !is_wide)
        return (struct unevenness){.spread = spread};

    /* Hill's estimate: the largest few are taken as the start of a power law. Real lengths thin out
     * faster, so even damped it errs on the safe side. */
    size_t top = (size_t)fmin((double)above, fmax(ENOUGH_FOR_A_TAIL, sqrt((double)count)));
    double start = needs[count - 1 - top], tail = 0;
    for (size_t i = count - top; i < count; i++)
        tail += log(needs[i] / start) / (double)top;
    /* Blurred stretches are fewer, and the largest of several steps each, which makes the tail look
     * thin. They get one standard error more. */
    tail *= TAIL_DAMPING + (is_blurred ? 1 / sqrt((double)top) : 0);
    if (needs[count - MEETINGS_OF_A_CAP] * CAP_RATIO >= most)
        tail = 0;
    double expected =
        fmax(most, start * pow(SHAPE_HORIZON_STEPS * (double)top / (double)count, tail));
    return (struct unevenness){
        spread, (uint64_t)low, (uint64_t)high, (uint64_t)most, (uint64_t)fmin(expected, 1e18),
        tail};
}
