/* The rules about which trials count, and which comes next, on logs written by hand. */
#include "logs.h"

#include "cli/finder/next.h"

#include <string.h>

static struct order wanted(void)
{
    struct order order;
    return next_order(&evidence, &order) ? order : (struct order){0};
}

static void find_the_edge(void)
{
    append(passing(2, 10));
    append(running_out(51, 10));
    append(passing(50, 100));
}

static struct trial in_company(struct trial trial)
{
    trial.had_company = true;
    return trial;
}

START_TEST(an_answer_is_run_long_once_whether_it_was_warm_or_cold)
{
    struct trial trial = passing(50, 10);
    trial.is_warm = true;
    append(passing(2, 10));
    append(running_out(51, 10));
    append(trial);
    ck_assert(wanted().batch == 50 && wanted().confirming && wanted().steps == 100);
    trial = passing(50, 100);
    trial.is_warm = true;
    append(trial);
    ck_assert(!wanted().batch && evidence.plan.batch == 50);
}

START_TEST(a_first_warm_trial_that_never_reaches_the_gpu_is_run_again_cold)
{
    struct trial trial = failing(30, "RuntimeError: CUDA driver initialization failed");
    append(passing(2, 10));
    trial.is_warm = true;
    append(trial);
    ck_assert(evidence.count == 1 && evidence.starts_cold);
    trial.is_warm = false;
    append(_i ? passing(30, 10) : trial);
    ck_assert(evidence.count == 2 && evidence.starts_cold == _i);
}

static enum awaited awaited_of(struct order order)
{
    struct request request = {0};
    judge_prepare(&evidence, &order, &request);
    return (enum awaited)request.awaited;
}

START_TEST(only_the_first_trial_gives_up_waiting_and_training_then_voids_it)
{
    struct trial first = passing(2, 10), second = passing(20, 10);
    first.seen.torch.is_seen = second.seen.torch.is_seen = true;
    second.seen.torch.backward_passes = second.seen.torch.updates = 13;
    ck_assert_int_eq(awaited_of(passing(2, 100).order), AWAIT_ANYTHING);
    ck_assert_int_eq(awaited_of(first.order), AWAIT_A_WHILE);
    append(first);
    ck_assert(evidence.count == 1 && awaited_of(second.order) == AWAIT_ANYTHING);
    append(second);
    ck_assert(evidence.count == 1 && evidence.trials->order.batch == 20);
}

START_TEST(reviewing_changes_nothing_in_the_log)
{
    find_the_edge();
    append(running_out(50, 100));
    struct trial before[4];
    memcpy(before, written.trials, sizeof before);
    resume();
    ck_assert_uint_eq(written.count, 4);
    ck_assert_mem_eq(before, written.trials, sizeof before);
}

START_TEST(a_failure_beside_others_counts_only_if_it_recurs_alone)
{
    append(passing(2, 10));
    append(in_company(failing(30, "OSError: the port is in use")));
    ck_assert(evidence.count == 1 && *evidence.why_set_aside.message);
    ck_assert(review_wants_alone(&evidence, &(struct order){.batch = 30}));
    append(_i ? passing(30, 10) : failing(30, "OSError: the port is in use"));
    ck_assert(evidence.count == 2 && !review_wants_alone(&evidence, &(struct order){.batch = 30}));
    ck_assert_int_eq(*evidence.clash.message != 0, _i);
}

START_TEST(running_out_and_a_known_error_are_believed_in_company)
{
    append(failing(2, "AssertionError"));
    append(passing(8, 10));
    append(in_company(failing(31, "AssertionError")));
    append(in_company(running_out(64, 10)));
    ck_assert_uint_eq(evidence.count, 4);
}

START_TEST(a_trial_that_a_neighbour_disturbed_counts_the_second_time_until_it_is_resumed)
{
    struct trial disturbed = running_out(30, 10);
    disturbed.seen.driver_refusals = 1;
    append(passing(2, 10));
    append(disturbed);
    ck_assert_uint_eq(evidence.count, 1);
    append(disturbed);
    ck_assert_uint_eq(evidence.count, 2);
    resume();
    ck_assert_uint_eq(evidence.count, 1);
}

START_TEST(the_same_error_ends_the_search_unless_it_names_the_size)
{
    append(failing(2, _i ? "2 is too few" : "no module at 0x7123"));
    append(failing(64, _i ? "64 is too few" : "no module at 0x7456"));
    ck_assert_int_eq(evidence.plan.state, _i ? PLAN_RUN : PLAN_FAILED);
}

START_TEST(an_error_that_ended_the_search_is_forgotten_for_good_when_it_is_resumed)
{
    append(failing(2, "ImportError"));
    append(failing(64, "ImportError"));
    resume();
    ck_assert(evidence.count == 0 && wanted().batch == 2);
    find_the_edge();
    resume();
    ck_assert(evidence.count == 3 && evidence.plan.batch == 50 && !wanted().batch);
}

START_TEST(trials_of_a_program_that_has_changed_do_not_count)
{
    find_the_edge();
    terms.revision++;
    resume();
    ck_assert(evidence.count == 0 && wanted().batch == 2);
}

START_TEST(a_timeout_is_run_again_only_with_more_time)
{
    struct trial slow = passing(40, 10);
    slow.seen.timed_out = true;
    append(passing(2, 10));
    append(slow);
    resume();
    ck_assert_uint_eq(evidence.count, 2);
    terms.options.timeout_ns *= 2;
    review_anew();
    ck_assert_uint_eq(evidence.count, 1);
}

START_TEST(trials_that_saw_other_cards_do_not_count)
{
    find_the_edge();
    terms.has_own_cards = true;
    review_anew();
    ck_assert_uint_eq(evidence.count, 0);
}

START_TEST(a_run_that_guessed_flags_kept_from_its_work_says_nothing)
{
    struct trial zeros = passing(50, 100), ones = failing(50, "the loss is NaN");
    zeros.seen.notes.byte_read = true;
    append(passing(2, 10));
    append(running_out(51, 10));
    append(zeros);
    ones.order = wanted();
    ck_assert_uint_eq(ones.order.read_byte, 1);
    append(ones);
    ck_assert(evidence.stalled && evidence.plan.batch == 50 && !wanted().batch);
}

START_TEST(when_nothing_fits_the_simulator_measures_the_need_once)
{
    terms.options.guard.sim = "1G";
    append(running_out(2, 10));
    append(running_out(1, 10));
    struct trial larger = passing(1, 100);
    larger.order = wanted();
    ck_assert(larger.order.is_on_larger_card && larger.order.steps == 100);
    append(larger);
    ck_assert(evidence.need && evidence.plan.state == PLAN_NOTHING_FITS && !wanted().batch);
}

/* It has read the free memory, and keeps `less_mib` less than a batch of 2 does. */
static struct trial keeping_less(uint64_t batch, uint64_t less_mib)
{
    struct trial trial = passing(batch, 100);
    trial.seen.memory.asked_free = true;
    trial.seen.memory.floor_bytes -= less_mib * MIB;
    trial.seen.peak_bytes -= less_mib * MIB;
    return trial;
}

START_TEST(keeping_less_than_a_small_batchs_own_inputs_is_no_adapting)
{
    append(passing(2, 10));
    append(keeping_less(40, 15));
    ck_assert_int_eq(evidence.trials[1].verdict, VERDICT_FITS);
    /* But it is in a program that is seen to leave far more out. */
    append(keeping_less(80, 300));
    ck_assert(evidence.trials[1].verdict == VERDICT_OOM &&
              evidence.trials[2].verdict == VERDICT_OOM);
}

START_TEST(a_fixed_batch_is_compared_with_a_small_one)
{
    terms.options.searched = NULL;
    allow((struct batch_rules){.min = 80, .max = 80});
    append(keeping_less(80, _i ? 300 : 0));
    ck_assert_uint_eq(wanted().batch, 2);
    append(passing(2, 10));
    ck_assert_int_eq(evidence.plan.state, _i ? PLAN_NOTHING_FITS : PLAN_FOUND);
    ck_assert(!wanted().batch);
}

START_TEST(a_trial_stopped_on_its_way_out_did_not_carry_on)
{
    struct trial trial = passing(40, 10);
    trial.seen.refusals = trial.seen.torch.ooms = trial.seen.refusal.unmet = 1;
    trial.seen.refusal.work_followed = _i;
    append(trial);
    ck_assert_int_eq(evidence.trials->verdict, VERDICT_OOM);
    ck_assert_int_eq(evidence.trials->adaptation, _i ? ADAPTED_WENT_WITHOUT : ADAPTED_NOT);
    ck_assert_int_eq(strstr(evidence.trials->why.message, "carried on") != NULL, _i);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin_log, NULL);
    tcase_add_test(tests, an_answer_is_run_long_once_whether_it_was_warm_or_cold);
    tcase_add_loop_test(tests, a_first_warm_trial_that_never_reaches_the_gpu_is_run_again_cold, 0,
                        2);
    tcase_add_test(tests, only_the_first_trial_gives_up_waiting_and_training_then_voids_it);
    tcase_add_test(tests, reviewing_changes_nothing_in_the_log);
    tcase_add_loop_test(tests, a_failure_beside_others_counts_only_if_it_recurs_alone, 0, 2);
    tcase_add_test(tests, running_out_and_a_known_error_are_believed_in_company);
    tcase_add_test(tests,
                   a_trial_that_a_neighbour_disturbed_counts_the_second_time_until_it_is_resumed);
    tcase_add_loop_test(tests, the_same_error_ends_the_search_unless_it_names_the_size, 0, 2);
    tcase_add_test(tests, an_error_that_ended_the_search_is_forgotten_for_good_when_it_is_resumed);
    tcase_add_test(tests, trials_of_a_program_that_has_changed_do_not_count);
    tcase_add_test(tests, a_timeout_is_run_again_only_with_more_time);
    tcase_add_test(tests, trials_that_saw_other_cards_do_not_count);
    tcase_add_test(tests, a_run_that_guessed_flags_kept_from_its_work_says_nothing);
    tcase_add_test(tests, when_nothing_fits_the_simulator_measures_the_need_once);
    tcase_add_test(tests, keeping_less_than_a_small_batchs_own_inputs_is_no_adapting);
    tcase_add_loop_test(tests, a_fixed_batch_is_compared_with_a_small_one, 0, 2);
    tcase_add_loop_test(tests, a_trial_stopped_on_its_way_out_did_not_carry_on, 0, 2);
    return "review";
}
