#include "../../bench/search/curve.h"
#include "unit.h"

#include "common/size.h"
#include "search/foresee.h"

#include <math.h>

#define MOST_JOBS 8
#define LIMIT_BYTES (16 * GIB)

static struct batch_set allowed;
static struct trial trials[PLAY_MAX_TRIALS];

static struct outlook new_outlook(void)
{
    struct error error;
    ck_assert_int_eq(batch_set_init(&allowed, (struct batch_rules){0}, &error), 0);
    return (struct outlook){
        {.allowed = &allowed, .limit_bytes = LIMIT_BYTES}, {10, .confirm_steps = 100}, {trials, 0}};
}

/* The peaks point at a size a third beyond the edge, as when a later phase needs more. */
static struct trial misleading(uint64_t edge, struct order order)
{
    return (struct trial){order.batch,
                          order.batch <= edge ? VERDICT_FITS : VERDICT_OOM,
                          GIB + order.batch * 45 * GIB / (4 * edge),
                          .asked_steps = order.steps,
                          .read_byte = order.read_byte,
                          .confirming = order.confirming};
}

static struct trial *add(struct outlook *outlook, struct trial trial)
{
    ck_assert_uint_lt(outlook->trials.count, PLAY_MAX_TRIALS);
    trials[outlook->trials.count] = trial;
    return &trials[outlook->trials.count++];
}

static bool wanted_by(const struct outlook *outlook, struct order *order)
{
    struct plan plan = plan_next(&outlook->options, outlook->trials);
    return confirm_next(outlook->trials, outlook->confirm, &plan, order);
}

/* Every trial takes one round. Returns how many the search takes. */
static unsigned rounds_with(struct outlook outlook, size_t jobs, uint64_t edge)
{
    struct order running[MOST_JOBS];
    unsigned rounds = 0;
    for (; wanted_by(&outlook, running); rounds++) {
        size_t count = 1;
        while (count < jobs &&
               foresee_beside(&outlook, (struct orders){running, count}, &running[count])) {
            ck_assert(foresee_matters(&outlook, &running[count]));
            ck_assert_uint_le(running[count].batch,
                              outlook.options.is_curved ? 16 * edge : 8 * edge + 32);
            for (size_t i = 0; i < count; i++)
                ck_assert_uint_ne(running[i].batch, running[count].batch);
            count++;
        }
        for (size_t i = 0; i < count; i++)
            add(&outlook, misleading(edge, running[i]))->is_extra = i > 0;
    }
    struct plan plan = plan_next(&outlook.options, outlook.trials);
    ck_assert_uint_eq(plan.batch, edge);
    ck_assert(plan.trial->confirming);
    ck_assert_uint_eq(plan.bound->batch, edge + 1);
    return rounds;
}

START_TEST(more_jobs_reach_the_same_edge_in_fewer_rounds)
{
    unsigned rounds[MOST_JOBS + 1] = {0};
    for (uint64_t edge = 3; edge < 5000; edge += edge / 3)
        for (size_t jobs = 1; jobs <= MOST_JOBS; jobs *= 2)
            rounds[jobs] += rounds_with(new_outlook(), jobs, edge);
    ck_assert_double_lt(rounds[2], 0.85 * rounds[1]);
    ck_assert_double_lt(rounds[4], 0.9 * rounds[2]);
    ck_assert_uint_le(rounds[8], rounds[4]);
}

START_TEST(more_jobs_help_a_curved_or_hinted_search_too)
{
    unsigned alone = 0, together = 0;
    for (uint64_t edge = 3; edge < 5000; edge += edge / 3) {
        struct outlook outlook = new_outlook();
        outlook.options.is_curved = _i != 0;
        outlook.options.near = _i == 1 ? 0 : edge % 2 ? edge / 2 : 3 * edge;
        alone += rounds_with(outlook, 1, edge);
        together += rounds_with(outlook, 4, edge);
    }
    ck_assert_double_lt(together, 0.85 * alone);
}

START_TEST(nothing_runs_beside_the_first_trial)
{
    struct outlook outlook = new_outlook();
    struct order first, other;
    ck_assert(wanted_by(&outlook, &first));
    ck_assert(!foresee_beside(&outlook, (struct orders){&first, 1}, &other));
}

START_TEST(only_sizes_between_a_pass_and_a_failure_matter)
{
    struct outlook outlook = new_outlook();
    static const uint64_t sizes[] = {2, 50, 80};
    for (size_t i = 0; i < 3; i++)
        add(&outlook, misleading(60, (struct order){sizes[i], .steps = 10}));
    for (uint64_t batch = 1; batch < 100; batch++)
        ck_assert_int_eq(foresee_matters(&outlook, &(struct order){batch, .steps = 10}),
                         batch > 50 && batch < 80);
    ck_assert(!foresee_matters(&outlook, &(struct order){50, 100, .confirming = true}));

    /* After a failed confirmation, short trials prove nothing. */
    add(&outlook, misleading(40, (struct order){50, 100, .confirming = true}));
    add(&outlook, misleading(40, (struct order){2, .steps = 100}));
    ck_assert(!foresee_matters(&outlook, &(struct order){30, .steps = 10}));
    ck_assert(foresee_matters(&outlook, &(struct order){30, .steps = 100}));
}

START_TEST(both_confirming_runs_go_side_by_side)
{
    struct outlook outlook = new_outlook();
    add(&outlook, misleading(2, (struct order){2, .steps = 10}))->byte_read = true;
    add(&outlook, misleading(2, (struct order){3, .steps = 10}));
    struct order running[3];
    ck_assert(wanted_by(&outlook, running));
    ck_assert(foresee_beside(&outlook, (struct orders){running, 1}, &running[1]));
    ck_assert(running[1].confirming && running[1].read_byte != running[0].read_byte);
    ck_assert(!foresee_beside(&outlook, (struct orders){running, 2}, &running[2]));
    ck_assert_double_eq_tol(foresee_runs(&outlook, false).confirmations, 2, 1e-9);
}

START_TEST(a_warm_trial_that_ran_to_its_end_confirms_nothing)
{
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        struct outlook outlook = new_outlook();
        struct trial *pass = add(&outlook, misleading(2, (struct order){2, .steps = 10}));
        pass->finished = true;
        pass->is_warm = is_warm;
        add(&outlook, misleading(2, (struct order){3, .steps = 10}));
        ck_assert_double_eq_tol(foresee_runs(&outlook, is_warm).confirmations, is_warm, 1e-9);
    }
}

START_TEST(the_runs_left_on_a_line_are_told_within_three)
{
    for (uint64_t edge = 20; edge < 2000; edge += edge / 3) {
        struct curve line = {LIMIT_BYTES, GIB, .sample_bytes = 15 * GIB / edge};
        struct outlook outlook = new_outlook();
        double told[PLAY_MAX_TRIALS] = {0}, last = 0;
        for (struct order order; wanted_by(&outlook, &order);) {
            struct runs_left left = foresee_runs(&outlook, false);
            last = told[outlook.trials.count] = left.trials + left.confirmations;
            add(&outlook, curve_run(&line, order.batch))->asked_steps = order.steps;
        }
        for (size_t done = 2; done < outlook.trials.count; done++)
            ck_assert_double_le(fabs(told[done] - (double)(outlook.trials.count - done)), 3);
        ck_assert_double_eq_tol(last, 1, 1e-9);
    }
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, more_jobs_reach_the_same_edge_in_fewer_rounds);
    tcase_add_loop_test(tests, more_jobs_help_a_curved_or_hinted_search_too, 0, 3);
    tcase_add_test(tests, nothing_runs_beside_the_first_trial);
    tcase_add_test(tests, only_sizes_between_a_pass_and_a_failure_matter);
    tcase_add_test(tests, both_confirming_runs_go_side_by_side);
    tcase_add_test(tests, a_warm_trial_that_ran_to_its_end_confirms_nothing);
    tcase_add_test(tests, the_runs_left_on_a_line_are_told_within_three);
    return "foresee";
}
