#include "../../bench/search/play.h"
#include "unit.h"

#include "common/size.h"
#include "search/speculate.h"

#define MOST_JOBS 8
#define LIMIT_BYTES (16 * GIB)
#define ANY_CHANCE 0.02

static struct sizes allowed;
static struct plan_options options;
static struct sample items[PLAY_MAX_SAMPLES];
static struct samples samples;

static void begin(void)
{
    struct error error;
    ck_assert_int_eq(sizes_init(&allowed, (struct batch_rules){0}, &error), 0);
    options = (struct plan_options){&allowed, .limit_bytes = LIMIT_BYTES, .confirm = {10, 100}};
    samples = (struct samples){items, 0};
}

/* The peaks point at a size a third beyond the edge, as when a later phase needs more. */
static struct sample *run(uint64_t edge, struct order order)
{
    ck_assert_uint_lt(samples.count, PLAY_MAX_SAMPLES);
    items[samples.count] =
        (struct sample){order.batch, order.batch <= edge ? VERDICT_FITS : VERDICT_OOM,
                        GIB + order.batch * 45 * GIB / (4 * edge), .asked_steps = order.steps,
                        .read_byte = order.read_byte};
    return &items[samples.count++];
}

static bool wanted(struct order *order)
{
    struct plan plan = plan_next(&options, samples);
    return confirm_next(&options, samples, &plan, order);
}

static bool beside(struct order *running, size_t count, double least_chance)
{
    return speculate_next(&options, samples, (struct orders){running, count}, least_chance,
                          &running[count]);
}

static bool matters(struct order order)
{
    return speculate_matters(&options, samples, &order);
}

/* Every trial takes one round. Returns how many the search takes. */
static unsigned rounds_with(size_t jobs, uint64_t edge)
{
    struct order running[MOST_JOBS];
    unsigned rounds = 0;
    for (samples.count = 0; wanted(running); rounds++) {
        size_t count = 1;
        for (; count < jobs && beside(running, count, ANY_CHANCE); count++) {
            ck_assert(matters(running[count]));
            for (size_t i = 0; i < count; i++)
                ck_assert_uint_ne(running[i].batch, running[count].batch);
        }
        for (size_t i = 0; i < count; i++)
            run(edge, running[i])->is_speculative = i > 0;
    }
    struct plan plan = plan_next(&options, samples);
    ck_assert(plan.batch == edge && plan.bound->batch == edge + 1);
    ck_assert_uint_eq(plan.sample->asked_steps, 100);
    for (EACH_SAMPLE(sample, samples))
        ck_assert_uint_le(sample->batch, 64 * edge);
    return rounds;
}

START_TEST(more_jobs_reach_the_same_edge_in_fewer_rounds)
{
    unsigned rounds[MOST_JOBS + 1] = {0};
    options.is_curved = _i;
    for (uint64_t edge = 3; edge < 5000; edge += edge / 3)
        for (size_t jobs = 1; jobs <= MOST_JOBS; jobs *= 2)
            rounds[jobs] += rounds_with(jobs, edge);
    ck_assert_double_lt(rounds[2], 0.85 * rounds[1]);
    ck_assert_double_lt(rounds[4], 0.9 * rounds[2]);
    ck_assert_uint_le(rounds[8], rounds[4]);
}

START_TEST(nothing_runs_beside_the_first_trial_nor_on_a_wild_guess)
{
    struct order running[2];
    ck_assert(wanted(running) && !beside(running, 1, ANY_CHANCE));
    run(100, *running);
    ck_assert(wanted(running) && !beside(running, 1, 0.3) && beside(running, 1, ANY_CHANCE));
}

START_TEST(only_sizes_between_a_pass_and_a_failure_matter)
{
    static const uint64_t sizes[] = {2, 50, 80};
    for (size_t i = 0; i < 3; i++)
        run(60, (struct order){sizes[i], .steps = 10});
    for (uint64_t batch = 1; batch < 100; batch++)
        ck_assert_int_eq(matters((struct order){batch, .steps = 10}), batch > 50 && batch < 80);
    ck_assert(matters((struct order){50, 100, .confirming = true}));
    ck_assert(!matters((struct order){2, 100, .confirming = true}));

    /* After a failed confirmation, short trials prove nothing. */
    run(40, (struct order){50, 100, .confirming = true});
    run(40, (struct order){2, .steps = 100});
    ck_assert(!matters((struct order){30, .steps = 10}));
    ck_assert(matters((struct order){30, .steps = 100}));
}

START_TEST(the_last_open_size_is_confirmed_in_the_same_run)
{
    struct order order;
    run(51, (struct order){50, .steps = 10});
    run(51, (struct order){52, .steps = 10});
    ck_assert(wanted(&order) && order.batch == 51 && order.confirming && order.steps == 100);
    run(51, order);
    ck_assert(!wanted(&order));
}

START_TEST(both_confirming_runs_go_side_by_side)
{
    run(2, (struct order){2, .steps = 10})->byte_read = true;
    run(2, (struct order){3, .steps = 10});
    struct order running[3];
    ck_assert(wanted(running) && beside(running, 1, 0.3));
    ck_assert(running[1].confirming && running[1].read_byte != running[0].read_byte);
    ck_assert(!beside(running, 2, ANY_CHANCE));
}

/* Its tensors meet the limit just past 1000, and take two thirds of it at 666. */
static void generate(struct order order, uint64_t most_without_retries)
{
    struct sample *sample = run(1000, order);
    uint64_t live_bytes = order.batch * (LIMIT_BYTES / 1001);
    sample->live = (struct live){true, .peak_bytes = live_bytes, .pass_bytes = live_bytes};
    sample->peak_bytes = order.batch > 100 ? LIMIT_BYTES : live_bytes;
    sample->finished = verdict_passed(sample->verdict);
    if (sample->finished && order.batch > 100)
        sample->verdict = VERDICT_RECOVERED;
    if (sample->finished && order.batch > most_without_retries) {
        sample->has_steady_retries = true;
        sample->harmless_bytes = LIMIT_BYTES / 3 * 2;
    }
}

START_TEST(retries_are_first_looked_for_where_they_begin_to_do_harm)
{
    uint64_t most = _i ? 850 : 666;
    struct order orders[2];
    options.within_millionths = 50000;
    generate((struct order){2, .steps = 10}, most);
    generate((struct order){980, .steps = 10}, most);
    ck_assert(wanted(orders) && orders[0].batch > 1000 && beside(orders, 1, ANY_CHANCE));
    ck_assert(orders[1].batch > 655 && orders[1].batch <= 666 && matters(orders[1]));
    for (generate(orders[1], most); wanted(orders);)
        generate(*orders, most);
    uint64_t batch = plan_next(&options, samples).batch;
    ck_assert(batch <= most && 100 * batch >= 95 * most);
    ck_assert_uint_le(samples.count, _i ? 9 : 5);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, NULL);
    tcase_add_loop_test(tests, more_jobs_reach_the_same_edge_in_fewer_rounds, 0, 2);
    tcase_add_test(tests, nothing_runs_beside_the_first_trial_nor_on_a_wild_guess);
    tcase_add_test(tests, only_sizes_between_a_pass_and_a_failure_matter);
    tcase_add_test(tests, the_last_open_size_is_confirmed_in_the_same_run);
    tcase_add_test(tests, both_confirming_runs_go_side_by_side);
    tcase_add_loop_test(tests, retries_are_first_looked_for_where_they_begin_to_do_harm, 0, 2);
    return "speculate";
}
