#include "../../bench/search/play.h"
#include "unit.h"

#include "common/size.h"

#include <math.h>
#include <stdlib.h>

/* A step takes `overhead` plus one unit for each sample, and never less than `saturation`. */
struct trainer {
    double overhead, saturation;
    uint64_t edge;
    uint64_t retries_from;    /* sizes from here on are slowed by the allocator */
    uint64_t other_unit_from; /* sizes from here on count four passes as one step */
    double error;             /* of each timing */
    bool untimed;
};

static struct play play;
static unsigned short random_state[3];

static double speed_of(const struct trainer *trainer, uint64_t batch)
{
    double speed = (double)batch / fmax(trainer->saturation, trainer->overhead + (double)batch);
    return trainer->retries_from && batch >= trainer->retries_from ? 0.7 * speed : speed;
}

static struct sample run_trainer(const void *program, uint64_t batch)
{
    const struct trainer *trainer = program;
    struct sample sample = {batch, .peak_bytes = batch * 4 * MIB, .steps = 10,
                            .launches_per_step = 500};
    if (batch > trainer->edge)
        sample.verdict = VERDICT_OOM;
    if (batch > trainer->edge || trainer->untimed)
        return sample;
    if (trainer->retries_from && batch >= trainer->retries_from)
        sample.verdict = VERDICT_RECOVERED;
    double normal =
        sqrt(-2 * log(1 - erand48(random_state))) * cos(2 * M_PI * erand48(random_state));
    sample.samples_per_second = speed_of(trainer, batch) * (1 + trainer->error * normal);
    sample.speed_error = trainer->error;
    if (trainer->other_unit_from && batch >= trainer->other_unit_from) {
        sample.launches_per_step /= 4;
        sample.samples_per_second *= 4;
    }
    return sample;
}

static struct plan search(struct trainer trainer, struct batch_rules rules, unsigned patience)
{
    static struct sizes allowed;
    struct error error;
    ck_assert_int_eq(sizes_init(&allowed, rules, &error), 0);
    struct plan_options options = {&allowed, GOAL_FASTEST, trainer.edge * 4 * MIB,
                                   .patience = patience};
    play = (struct play){0};
    play_search(&play, &options, run_trainer, &trainer);
    for (size_t i = 0; i < play.count; i++)
        ck_assert(sizes_allow(&allowed, play.samples[i].batch));
    return play.plan;
}

static const struct batch_rules any_size = {0};

START_TEST(stops_at_the_knee_after_patience_runs_out)
{
    unsigned patience = (unsigned)_i;
    struct plan plan =
        search((struct trainer){.saturation = 96, .edge = 100000}, any_size, patience);
    ck_assert_uint_eq(plan.batch, 96);
    ck_assert_uint_eq(play.largest_batch, 128U << patience);
    ck_assert(!plan.noisy && !plan.bound);
}

START_TEST(follows_a_rising_speed_up_to_the_edge)
{
    struct trainer trainer = {.overhead = 400, .edge = 230};
    struct plan plan = search(trainer, (struct batch_rules){.multiple_of = 4}, 0);
    ck_assert_uint_le(plan.batch, 230);
    ck_assert_double_ge(speed_of(&trainer, plan.batch), 0.97 * speed_of(&trainer, 228));
    ck_assert_int_eq(plan.bound->verdict, VERDICT_OOM);
}

START_TEST(avoids_sizes_slowed_by_allocator_retries)
{
    struct trainer trainer = {.overhead = 100, .edge = 290, .retries_from = 225};
    struct plan plan = search(trainer, any_size, 0);
    ck_assert_int_eq(plan.sample->verdict, VERDICT_FITS);
    ck_assert_uint_ge(plan.batch, 200);
}

START_TEST(noise_on_a_plateau_does_not_pick_a_larger_size)
{
    unsigned beyond_the_knee = 0, much_too_slow = 0, flagged = 0;
    for (unsigned short seed = 0; seed < 200; seed++) {
        random_state[2] = seed;
        struct trainer trainer = {.saturation = 64, .edge = 100000, .error = 0.03};
        struct plan plan = search(trainer, any_size, 0);
        ck_assert_int_eq(plan.state, PLAN_FOUND);
        beyond_the_knee += plan.batch > 80;
        much_too_slow += speed_of(&trainer, plan.batch) < 0.85;
        flagged += plan.noisy;
    }
    ck_assert_uint_le(beyond_the_knee, 10);
    ck_assert_uint_le(much_too_slow, 2);
    ck_assert_uint_ge(flagged, 150);
}

START_TEST(speeds_in_another_unit_are_left_out)
{
    struct trainer trainer = {.saturation = 32, .edge = 100000, .other_unit_from = 128};
    struct plan plan = search(trainer, any_size, 0);
    ck_assert(plan.batch == 32 && plan.mixed_units);
}

START_TEST(without_timings_there_is_no_answer)
{
    struct plan plan = search((struct trainer){.edge = 100, .untimed = true}, any_size, 0);
    ck_assert(plan.state == PLAN_UNTIMED && play.count == 1);
}

START_TEST(a_tiny_range_ends_too)
{
    struct trainer trainer = {.overhead = 50, .edge = (uint64_t)_i};
    struct plan plan = search(trainer, any_size, 0);
    ck_assert_int_eq(plan.state, _i ? PLAN_FOUND : PLAN_NOTHING_FITS);
    ck_assert_uint_eq(plan.batch, trainer.edge);
}

START_TEST(a_batch_of_one_wins_if_larger_ones_gain_nothing)
{
    ck_assert_uint_eq(search((struct trainer){.edge = 1000}, any_size, 0).batch, 1);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, stops_at_the_knee_after_patience_runs_out, 1, 5);
    tcase_add_test(tests, follows_a_rising_speed_up_to_the_edge);
    tcase_add_test(tests, avoids_sizes_slowed_by_allocator_retries);
    tcase_add_test(tests, noise_on_a_plateau_does_not_pick_a_larger_size);
    tcase_add_test(tests, speeds_in_another_unit_are_left_out);
    tcase_add_test(tests, without_timings_there_is_no_answer);
    tcase_add_loop_test(tests, a_tiny_range_ends_too, 0, 6);
    tcase_add_test(tests, a_batch_of_one_wins_if_larger_ones_gain_nothing);
    return "fastest";
}
