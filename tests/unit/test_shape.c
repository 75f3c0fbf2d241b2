#include "unit.h"

#include "steps/shape.h"

#include <math.h>

#define MIB (1 << 20)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static struct stretch items[400];
static uint64_t seed;

static double uniform(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(seed >> 11) + 0.5) / (double)(UINT64_C(1) << 53);
}

/* Both are in MiB, of the step. */
static struct stretches run_of(size_t count, double (*floor_of)(size_t), double (*need_of)(size_t))
{
    for (size_t i = 0; i < count; i++) {
        double floor = floor_of(i);
        items[i] = (struct stretch){i + 1, (uint64_t)(floor * MIB),
                                    (uint64_t)((floor + need_of(i)) * MIB)};
    }
    return (struct stretches){items, count};
}

#define SERIES(name, value)         \
    static double name(size_t step) \
    {                               \
        (void)step;                 \
        return value;               \
    }

SERIES(flat, 500)
SERIES(leaking, 500 + 2.0 * (double)step)
SERIES(leaking_with_a_late_block, leaking(step) + (step >= 60 ? 900 : 0))
SERIES(ending_short, step == 99 ? 300 : 500)
SERIES(late_block, step < 60 ? 500 : 1400)
SERIES(bounded_queue, leaking(step < 70 ? step : 70))
SERIES(emptied_each_epoch, leaking(step % 30))
SERIES(wandering, 500 + 40 * uniform())
SERIES(evaluating, step % 20 ? 500 : 900)
SERIES(taking_turns, step % 6 ? 500 : 1200)
SERIES(taking_turns_and_evaluating, step % 25 ? taking_turns(step) : 2000)
SERIES(short_last_batch, step % 3 ? 500 : 120)
SERIES(nearly_even, 500 + 20 * uniform())
SERIES(long_tailed, 500 * exp(0.4 * sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform())))

START_TEST(a_leak_has_its_slope)
{
    ck_assert_double_eq_tol(shape_rise(run_of(100, leaking, flat)), 2 * MIB, 0.01 * MIB);
    ck_assert_double_eq_tol(shape_rise(run_of(15, leaking, flat)), 2 * MIB, 0.6 * MIB);
    ck_assert_double_eq_tol(shape_rise(run_of(100, leaking_with_a_late_block, flat)), 2 * MIB,
                            0.01 * MIB);
    ck_assert_double_eq(shape_rise(run_of(14, leaking, flat)), 0);
}
END_TEST

static double (*const steady_floors[])(size_t) = {flat, late_block, bounded_queue,
                                                  emptied_each_epoch};

START_TEST(a_floor_that_has_stopped_rising_is_no_leak)
{
    ck_assert_double_eq(shape_rise(run_of(100, steady_floors[_i], flat)), 0);
}
END_TEST

START_TEST(a_wandering_floor_is_hardly_ever_a_leak)
{
    int alarms = 0;
    for (int run = 0; run < 2000; run++)
        alarms += shape_rise(run_of(100, wandering, flat)) > 0;
    ck_assert_int_le(alarms, 2);
}
END_TEST

START_TEST(growth_shows_in_floors_or_in_peaks)
{
    ck_assert(shape_is_growing(run_of(100, leaking, flat)));
    ck_assert(shape_is_growing(run_of(100, flat, leaking)));
    ck_assert(shape_is_growing(run_of(7, flat, flat)));
    ck_assert(!shape_is_growing(run_of(8, flat, flat)));
    ck_assert(!shape_is_growing(run_of(400, bounded_queue, flat)));
    ck_assert(!shape_is_growing(run_of(400, flat, emptied_each_epoch)));
}
END_TEST

static double (*const even_needs[])(size_t) = {
    flat, evaluating, taking_turns, taking_turns_and_evaluating, short_last_batch, nearly_even};

START_TEST(steps_that_are_alike_or_repeat_are_even)
{
    ck_assert_uint_eq(shape_unevenness(run_of(100, flat, even_needs[_i]), false).most_bytes, 0);
}
END_TEST

START_TEST(a_short_run_shows_a_spread_and_no_tail)
{
    struct unevenness uneven = shape_unevenness(run_of(9, flat, long_tailed), false);
    ck_assert(uneven.spread > 0.03 && !uneven.most_bytes);
    ck_assert_double_eq(shape_unevenness(run_of(9, flat, evaluating), false).spread, 0);
    ck_assert_double_eq(shape_unevenness(run_of(9, flat, taking_turns), false).spread, 0);
}
END_TEST

/* The need to expect, over the largest that a fresh run to the horizon has. */
static double margin_over_long_run(struct unevenness uneven)
{
    double most = 0;
    for (size_t step = 0; step < SHAPE_HORIZON_STEPS; step++)
        most = fmax(most, long_tailed(step) * MIB);
    return (double)uneven.expected_bytes / most;
}

START_TEST(the_expected_need_covers_a_long_tail_and_is_not_absurd)
{
    int covered = 0, absurd = 0;
    for (int run = 0; run < 100; run++) {
        struct unevenness uneven = shape_unevenness(run_of(100, flat, long_tailed), false);
        ck_assert(uneven.low_bytes < uneven.high_bytes && uneven.high_bytes < uneven.most_bytes);
        double margin = margin_over_long_run(uneven);
        covered += margin >= 1;
        absurd += margin > 3;
    }
    ck_assert_int_ge(covered, 75);
    ck_assert_int_le(absurd, 5);
}
END_TEST

SERIES(larger_of_two, fmax(long_tailed(step), long_tailed(step)))

/* A confirming run of 100 steps, seen two at a time. */
START_TEST(the_expected_need_allows_for_how_little_blurred_stretches_show)
{
    int covered = 0, absurd = 0;
    for (int run = 0; run < 400; run++) {
        struct unevenness uneven = shape_unevenness(run_of(50, flat, larger_of_two), true);
        double margin = margin_over_long_run(uneven);
        covered += margin >= 1;
        absurd += margin > 6;
    }
    ck_assert_int_ge(covered, 380);
    ck_assert_int_le(absurd, 30);
}
END_TEST

START_TEST(one_short_batch_lowers_the_floor_and_not_the_high_one)
{
    ck_assert_uint_eq(shape_floor(run_of(100, ending_short, flat)) / MIB, 300);
    ck_assert_uint_eq(shape_high_floor(run_of(100, ending_short, flat)) / MIB, 500);
    ck_assert_uint_eq(shape_high_floor(run_of(2, flat, flat)), 0);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_leak_has_its_slope);
    tcase_add_loop_test(tests, a_floor_that_has_stopped_rising_is_no_leak, 0, COUNT(steady_floors));
    tcase_add_test(tests, a_wandering_floor_is_hardly_ever_a_leak);
    tcase_add_test(tests, growth_shows_in_floors_or_in_peaks);
    tcase_add_loop_test(tests, steps_that_are_alike_or_repeat_are_even, 0, COUNT(even_needs));
    tcase_add_test(tests, a_short_run_shows_a_spread_and_no_tail);
    tcase_add_test(tests, the_expected_need_covers_a_long_tail_and_is_not_absurd);
    tcase_add_test(tests, the_expected_need_allows_for_how_little_blurred_stretches_show);
    tcase_add_test(tests, one_short_batch_lowers_the_floor_and_not_the_high_one);
    return "shape";
}
