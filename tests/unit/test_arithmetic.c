#include "unit.h"

#include "cli/render/accumulation.h"
#include "common/size.h"
#include "search/cost.h"
#include "search/sizes.h"
#include "steps/shape.h"
#include "steps/timing.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SAMPLES(array) ((struct samples){array, COUNT(array)})

START_TEST(the_cost_comes_from_sizes_that_were_never_refused)
{
    const struct sample samples[] = {{2, VERDICT_FITS, .peak_bytes = 520 * MIB},
                                     {60, VERDICT_OOM, .peak_bytes = 600 * MIB},
                                     {16, VERDICT_FITS, .peak_bytes = 660 * MIB},
                                     {55, VERDICT_RECOVERED, .peak_bytes = 900 * MIB},
                                     {50, VERDICT_FITS, .peak_bytes = 1000 * MIB}};
    struct cost cost = cost_fit(SAMPLES(samples));
    ck_assert_double_eq_tol(cost.fixed_bytes, 500 * MIB, 1);
    ck_assert_double_eq_tol(cost.sample_bytes, 10 * MIB, 1);
    ck_assert_double_eq_tol(cost_scale(cost, 50, 1000 * MIB, 2500 * MIB), 200, 1e-6);
    /* The cache has let 60 fit where the line says 50. */
    ck_assert_double_eq(cost_scale(cost, 60, 1000 * MIB, 1000 * MIB), 60);
    ck_assert_double_lt(cost_scale(cost, 50, 1000 * MIB, 400 * MIB), 0);
}

START_TEST(no_cost_is_claimed_without_a_measured_slope)
{
    const struct sample one[] = {{2, .peak_bytes = GIB}};
    const struct sample flat[] = {{2, .peak_bytes = GIB}, {64, .peak_bytes = GIB}};
    const struct sample close[] = {{100, .peak_bytes = GIB}, {101, .peak_bytes = GIB + 20 * MIB}};
    ck_assert(!cost_fit((struct samples){0}).known && !cost_fit(SAMPLES(one)).known);
    ck_assert(!cost_fit(SAMPLES(flat)).known && !cost_fit(SAMPLES(close)).known);
}

START_TEST(timing_gives_the_mean_and_spread_of_one_step)
{
    const struct interval single[] = {{1, 90000000}, {1, 100000000}, {1, 110000000}};
    struct timing timing = timing_of(single, COUNT(single));
    ck_assert_double_eq_tol(timing.step_seconds, 0.1, 1e-12);
    ck_assert_double_eq_tol(timing.spread, 0.1, 1e-9);
    ck_assert_double_eq_tol(timing.error, 0.057735, 1e-6);

    const struct interval uneven[] = {{1, 1000}, {7, 7000}, {0, 0}, {2, 2000}};
    timing = timing_of(uneven, COUNT(uneven));
    ck_assert(timing.step_seconds == 1e-6 && timing.spread == 0);
    ck_assert(timing_of(NULL, 0).step_seconds == 0);
}

static double climb_of(uint64_t (*peak_mib)(uint64_t step))
{
    struct stretch steps[101];
    for (uint64_t step = 0; step < COUNT(steps); step++)
        steps[step] = (struct stretch){step, .peak_bytes = peak_mib(step) * MIB};
    return shape_climb((struct stretches){steps, COUNT(steps)});
}

static uint64_t leaking(uint64_t step)
{
    return 1000 + 2 * step;
}

static uint64_t leaking_by_segments(uint64_t step)
{
    return 1000 + step / 40 * 20;
}

static uint64_t warming_up(uint64_t step)
{
    return step < 10 ? 100 * step : 1000;
}

static uint64_t jumping_once(uint64_t step)
{
    return step < 80 ? 1000 : 1500;
}

START_TEST(a_leak_has_its_rate)
{
    ck_assert_double_eq(climb_of(leaking), 2 * MIB);
    ck_assert_double_eq_tol(climb_of(leaking_by_segments), 0.5 * MIB, 0.1 * MIB);
}

START_TEST(warm_up_and_a_single_jump_are_no_trend)
{
    ck_assert(climb_of(warming_up) == 0 && climb_of(jumping_once) == 0);
    ck_assert(shape_climb((struct stretches){0}) == 0);
}

START_TEST(accumulation_keeps_the_global_batch_whenever_it_can)
{
    for (uint64_t batch = 1; batch < 300; batch++) {
        struct advice advice =
            advice_for(&(struct advice_options){.global_batch = 960}, NULL, batch, 4);
        ck_assert(advice.keeps_global_batch && advice.micro_batch <= batch);
        ck_assert_uint_eq(advice.micro_batch * advice.accumulation_steps * 4, 960);
    }
    struct advice advice = advice_for(&(struct advice_options){.global_batch = 960}, NULL, 100, 4);
    ck_assert(advice.micro_batch == 80 && advice.accumulation_steps == 3);
}

START_TEST(a_global_batch_out_of_reach_is_owned_up_to)
{
    struct advice_options options = {.global_batch = 100};
    struct advice advice = advice_for(&options, NULL, 20, 3);
    ck_assert(!advice.keeps_global_batch && advice.effective_batch == 102);

    struct sizes allowed;
    struct error error;
    sizes_init(&allowed, (struct batch_rules){.multiple_of = 8}, &error);
    advice = advice_for(&options, &allowed, 56, 1);
    ck_assert(!advice.keeps_global_batch && advice.micro_batch == 48);
    ck_assert_uint_eq(advice.effective_batch, 96);
}

START_TEST(the_learning_rate_follows_its_rule)
{
    struct advice_options options = {.base_batch = 64, .base_lr = 0.001};
    ck_assert_double_eq_tol(advice_for(&options, NULL, 128, 2).learning_rate, 0.004, 1e-12);
    options.lr_rule = LR_SQRT;
    ck_assert_double_eq_tol(advice_for(&options, NULL, 128, 2).learning_rate, 0.002, 1e-12);
    options.global_batch = 64;
    ck_assert_double_eq_tol(advice_for(&options, NULL, 128, 2).learning_rate, 0.001, 1e-12);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, the_cost_comes_from_sizes_that_were_never_refused);
    tcase_add_test(tests, no_cost_is_claimed_without_a_measured_slope);
    tcase_add_test(tests, timing_gives_the_mean_and_spread_of_one_step);
    tcase_add_test(tests, a_leak_has_its_rate);
    tcase_add_test(tests, warm_up_and_a_single_jump_are_no_trend);
    tcase_add_test(tests, accumulation_keeps_the_global_batch_whenever_it_can);
    tcase_add_test(tests, a_global_batch_out_of_reach_is_owned_up_to);
    tcase_add_test(tests, the_learning_rate_follows_its_rule);
    return "arithmetic";
}
