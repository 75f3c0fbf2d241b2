#include "common/size.h"
#include "common/sys.h"
#include "shim/watch/growth.h"
#include "unit.h"

static double bytes_per_second(struct growth_rate rate)
{
    return (double)rate.bytes * (double)SECOND_NS / (double)rate.elapsed_ns;
}

/* A model of 30 GiB, then 2 MiB a step for a night, with steps from 1 ms to 1 s. */
START_TEST(a_leak_is_measured_apart_from_loading)
{
    uint64_t step_ns = MS_NS << _i, now_ns = 5 * SECOND_NS, bytes = 30 * GIB;
    struct growth growth = {0};
    growth_note(&growth, now_ns, bytes);
    for (int step = 0; step < 35000; step++)
        growth_note(&growth, now_ns += step_ns, bytes += 2 * MIB);
    double wanted = bytes_per_second((struct growth_rate){2 * MIB, step_ns});
    ck_assert_double_eq_tol(bytes_per_second(growth_recent(&growth, now_ns)) / wanted, 1, 0.001);
}
END_TEST

START_TEST(returning_to_an_old_peak_is_no_growth)
{
    struct growth growth = {0};
    growth_note(&growth, SECOND_NS, GIB);
    growth_note(&growth, 2 * SECOND_NS, MIB);
    growth_note(&growth, 86400 * SECOND_NS, GIB);
    ck_assert_uint_eq(growth_recent(&growth, 86400 * SECOND_NS).bytes, 0);
}
END_TEST

START_TEST(a_jump_after_a_long_pause_is_all_of_the_growth)
{
    struct growth growth = {0};
    growth_note(&growth, 0, GIB);
    growth_note(&growth, 3600 * SECOND_NS, 3 * GIB);
    struct growth_rate rate = growth_recent(&growth, 3600 * SECOND_NS);
    ck_assert_uint_eq(rate.bytes, 2 * GIB);
    ck_assert_double_eq_tol((double)rate.elapsed_ns / SECOND_NS, 1800, 150);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_leak_is_measured_apart_from_loading, 0, 11);
    tcase_add_test(tests, returning_to_an_old_peak_is_no_growth);
    tcase_add_test(tests, a_jump_after_a_long_pause_is_all_of_the_growth);
    return "growth";
}
