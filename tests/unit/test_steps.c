#include "unit.h"

#include "steps/steps.h"

#include <stdlib.h>

/* The first kernel of each family in a made-up trainer. */
enum {
    INIT = 100,
    EMBED = 200,
    FORWARD = 300,
    LOSS = 400,
    BACKWARD = 500,
    OPTIMIZER = 600,
    EVALUATE = 700,
    VARIANT = 1000,
};

static struct step_finder *finder;
static uint64_t peak_bytes;
static uint64_t passes_run, optimizer_steps;

/* Where a trial would have been stopped. */
static struct stop {
    uint64_t wanted_passes;
    bool reached;
    uint64_t passes_run, optimizer_steps;
    struct step_finding finding;
} stop;

static void begin(void)
{
    finder = step_finder_new();
    ck_assert_ptr_nonnull(finder);
    peak_bytes = 1000000;
    passes_run = optimizer_steps = 0;
    stop = (struct stop){.wanted_passes = 13};
}

static void end(void)
{
    step_finder_free(finder);
}

static void launch(uint64_t identity)
{
    step_finder_feed(finder, &identity, 1, peak_bytes);
    struct step_finding finding = step_finder_look(finder);
    if (!stop.reached && finding.steady && finding.passes >= stop.wanted_passes)
        stop = (struct stop){stop.wanted_passes, true, passes_run, optimizer_steps, finding};
}

static void kernels(uint64_t family, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        launch((family + i) * 16);
}

static void repeat(unsigned times, uint64_t family, unsigned count)
{
    while (times--)
        kernels(family, count);
}

struct trainer {
    unsigned layers, accumulation, skipped_steps, evaluate_every;
    bool checkpointing, variable_length;
    uint64_t leak_bytes;
};

static void forward(struct trainer trainer)
{
    uint64_t variant = trainer.variable_length ? (uint64_t)(lrand48() % 4) : 0;
    kernels(EMBED, 3);
    for (unsigned layer = 0; layer < trainer.layers; layer++) {
        kernels(FORWARD, 10);
        repeat(1 + (unsigned)variant, VARIANT + variant, 1);
        peak_bytes += passes_run ? 0 : 10000;
    }
    kernels(LOSS, 3);
}

static void pass(struct trainer trainer)
{
    forward(trainer);
    for (unsigned layer = 0; layer < trainer.layers; layer++) {
        kernels(FORWARD, trainer.checkpointing ? 10 : 0);
        kernels(BACKWARD, 14);
    }
    kernels(BACKWARD + 50, 2);
    peak_bytes += trainer.leak_bytes;
    passes_run++;
    if (passes_run % (trainer.accumulation ?: 1) == 0 && passes_run > trainer.skipped_steps) {
        peak_bytes += optimizer_steps++ ? 0 : 1000000;
        kernels(OPTIMIZER, 8);
    }
    for (int i = 0; trainer.evaluate_every && passes_run % trainer.evaluate_every == 0 && i < 3;
         i++) {
        forward(trainer);
        kernels(EVALUATE, 2);
    }
}

static void train(struct trainer trainer, uint64_t most_passes)
{
    while (!stop.reached && passes_run < most_passes)
        pass(trainer);
}

static void assert_stopped_after_the_optimizer_with_the_right_count(void)
{
    ck_assert(stop.reached);
    ck_assert_uint_gt(stop.optimizer_steps, 0);
    ck_assert_uint_le(stop.finding.passes, stop.passes_run + 1);
    ck_assert_uint_ge(stop.finding.passes + 1, stop.passes_run);
}

static const struct trainer ordinary[] = {
    {.layers = 1},
    {.layers = 12},
    {.layers = 126},
    {.layers = 96, .checkpointing = true},
    {.layers = 12, .accumulation = 2},
    {.layers = 12, .accumulation = 4},
    {.layers = 12, .variable_length = true},
    {.layers = 12, .evaluate_every = 5},
    {.layers = 12, .accumulation = 4, .variable_length = true, .evaluate_every = 8},
};

START_TEST(counts_passes_and_stops_soon)
{
    repeat(ordinary[_i].layers * 4, INIT, 2);
    train(ordinary[_i], 60);
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_long_initialisation_is_not_training)
{
    repeat(_i ? 20000 : 600, INIT, _i ? 2 : 6);
    ck_assert(!step_finder_look(finder).marker);
    train((struct trainer){.layers = 12}, 400);
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_confirming_run_sees_a_late_optimizer)
{
    static const struct trainer late[] = {{.layers = 6, .accumulation = 32},
                                          {.layers = 6, .skipped_steps = 20}};
    stop.wanted_passes = 100;
    train(late[_i], 200);
    /* Passes whose optimizer step was skipped may go uncounted, which only lengthens the run. */
    stop.passes_run -= late[_i].skipped_steps;
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(validation_before_training_is_not_counted)
{
    struct trainer trainer = {.layers = 6};
    stop.wanted_passes = 100;
    for (int i = 0; i < 50; i++)
        forward(trainer);
    train(trainer, 200);
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_small_model_with_accumulation_is_counted_in_passes)
{
    stop.wanted_passes = 200;
    for (; !stop.reached && passes_run < 400; kernels(OPTIMIZER, 9), optimizer_steps++)
        for (int i = 0; i < 32; i++, passes_run++)
            kernels(FORWARD, 12);
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_rare_kernel_variant_does_not_restart_the_wait)
{
    while (!stop.reached && passes_run < 20) {
        pass((struct trainer){.layers = 3});
        kernels(VARIANT + 100 + passes_run, passes_run % 6 == 0);
    }
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_kernel_launched_twice_a_pass_does_not_double_the_count)
{
    for (; !stop.reached && passes_run < 20; passes_run++, optimizer_steps++) {
        kernels(FORWARD, 12);
        kernels(LOSS, 1);
        kernels(BACKWARD, 12);
        kernels(LOSS, 1);
    }
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_leak_delays_the_stop_but_does_not_prevent_it)
{
    train((struct trainer){.layers = 12, .leak_bytes = 20000}, 400);
    assert_stopped_after_the_optimizer_with_the_right_count();
    ck_assert_uint_gt(stop.passes_run, 100);
}

START_TEST(a_first_pass_through_many_layers_is_not_steady)
{
    pass((struct trainer){.layers = 140});
    ck_assert(!stop.reached);
    ck_assert_uint_eq(step_finder_finish(finder).passes, 0);
}

START_TEST(one_graph_launch_is_a_step)
{
    for (int i = 0; i < 4; i++)
        pass((struct trainer){.layers = 12});
    uint64_t graph = 0x5000 | STEP_GRAPH_BIT, replays = 0;
    for (; !stop.reached && replays < 400; replays++)
        launch(graph);
    ck_assert(stop.reached && stop.finding.marker == graph);
    ck_assert_uint_eq(stop.finding.passes, replays - 1);
}

static void pass_with_few_kernels(void)
{
    kernels(EMBED, 1);
    repeat(3, FORWARD, 2);
    repeat(3, BACKWARD, 2);
    repeat(6, OPTIMIZER, 1);
    passes_run++;
    optimizer_steps++;
}

START_TEST(a_trainer_with_few_kernels_is_believed_in_the_end)
{
    while (!stop.reached && passes_run < 400)
        pass_with_few_kernels();
    assert_stopped_after_the_optimizer_with_the_right_count();
}

START_TEST(a_finished_run_is_counted_to_its_last_pass)
{
    repeat(8, INIT, 1);
    while (passes_run < 10)
        _i ? pass_with_few_kernels() : pass((struct trainer){.layers = 3});
    ck_assert_uint_eq(step_finder_finish(finder).passes, 10);
}

START_TEST(finds_no_steps_where_there_are_none)
{
    for (uint64_t i = 0; i < (_i == 2 ? 100000 : 10000); i++) {
        const uint64_t identities[] = {1, 1 + (uint64_t)lrand48() % 200, 1 + i};
        launch(identities[_i] * 16);
    }
    ck_assert(!stop.reached);
    ck_assert_uint_eq(step_finder_finish(finder).marker, 0);
}

START_TEST(lost_launches_still_count)
{
    train((struct trainer){.layers = 3}, 30);
    struct step_finding before = step_finder_look(finder);
    step_finder_lose(finder, 50 * (uint64_t)before.launches_per_pass);
    ck_assert_uint_eq(step_finder_look(finder).passes, before.passes + 50);
}

START_TEST(the_count_survives_a_stream_longer_than_the_history)
{
    enum {
        LENGTH = 5000,
        PASSES = 1000
    };
    static uint64_t step[LENGTH];
    for (size_t i = 0; i < LENGTH; i++)
        step[i] = 16 * (i < 20 ? LOSS + i : FORWARD + i % 10);
    for (int i = 0; i < PASSES; i++) {
        step_finder_feed(finder, step, LENGTH, peak_bytes);
        if (i % 100 == 0)
            step_finder_look(finder);
    }
    struct step_finding finding = step_finder_finish(finder);
    ck_assert(finding.steady && finding.launches_per_pass == LENGTH);
    ck_assert_uint_eq(finding.passes, PASSES);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, counts_passes_and_stops_soon, 0, sizeof ordinary / sizeof *ordinary);
    tcase_add_loop_test(tests, a_long_initialisation_is_not_training, 0, 2);
    tcase_add_loop_test(tests, a_confirming_run_sees_a_late_optimizer, 0, 2);
    tcase_add_test(tests, validation_before_training_is_not_counted);
    tcase_add_test(tests, a_small_model_with_accumulation_is_counted_in_passes);
    tcase_add_test(tests, a_rare_kernel_variant_does_not_restart_the_wait);
    tcase_add_test(tests, a_kernel_launched_twice_a_pass_does_not_double_the_count);
    tcase_add_test(tests, a_leak_delays_the_stop_but_does_not_prevent_it);
    tcase_add_test(tests, a_first_pass_through_many_layers_is_not_steady);
    tcase_add_test(tests, one_graph_launch_is_a_step);
    tcase_add_test(tests, a_trainer_with_few_kernels_is_believed_in_the_end);
    tcase_add_loop_test(tests, a_finished_run_is_counted_to_its_last_pass, 0, 2);
    tcase_add_loop_test(tests, finds_no_steps_where_there_are_none, 0, 3);
    tcase_add_test(tests, lost_launches_still_count);
    tcase_add_test(tests, the_count_survives_a_stream_longer_than_the_history);
    return "steps";
}
