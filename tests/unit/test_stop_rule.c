#include "unit.h"

#include "cli/trial/stop_rule.h"

#define STEPPED .has_steps = true, .steps_are_done = true, .timing_is_done = true
#define TORCH STEPPED, .is_torch = true, .sees_updates = true, .tensors = 100000
#define SHORT_TRIAL 10
#define CONFIRMING 100

static const struct {
    struct progress progress;
    uint64_t steps;
    enum awaited awaited;
    enum standing standing;
} cases[] = {
    /* Without PyTorch there are only steps to go by. */
    {{STEPPED}, SHORT_TRIAL, AWAIT_UPDATES, STANDING_DONE},
    {{STEPPED, .is_growing = true}, SHORT_TRIAL, AWAIT_INFERENCE, STANDING_SHORT},
    /* Evaluation, however long. */
    {{TORCH}, SHORT_TRIAL, AWAIT_ANYTHING, STANDING_WAITING},
    {{TORCH}, SHORT_TRIAL, AWAIT_UPDATES, STANDING_WAITING},
    {{TORCH}, SHORT_TRIAL, AWAIT_SETTLING, STANDING_DONE},
    {{TORCH}, SHORT_TRIAL, AWAIT_INFERENCE, STANDING_DONE},
    {{TORCH, .is_growing = true}, SHORT_TRIAL, AWAIT_INFERENCE, STANDING_SHORT},
    {{TORCH}, SHORT_TRIAL, AWAIT_A_WHILE, STANDING_WAITING},
    {{STEPPED, .is_torch = true, .tensors = 400000}, SHORT_TRIAL, AWAIT_A_WHILE, STANDING_DONE},
    {{STEPPED, .is_torch = true, .tensors = 400000}, SHORT_TRIAL, AWAIT_ANYTHING, STANDING_WAITING},
    /* Passes and optimizer steps are both needed. */
    {{TORCH, .passes = 12, .updates = 12}, SHORT_TRIAL, AWAIT_UPDATES, STANDING_SHORT},
    {{TORCH, .passes = 13, .updates = 13}, SHORT_TRIAL, AWAIT_UPDATES, STANDING_DONE},
    {{TORCH, .passes = 127, .updates = 1}, SHORT_TRIAL, AWAIT_PASSES, STANDING_WAITING},
    {{TORCH, .passes = 128, .updates = 2}, SHORT_TRIAL, AWAIT_UPDATES, STANDING_DONE},
    {{TORCH, .passes = 128, .updates = 2}, CONFIRMING, AWAIT_UPDATES, STANDING_WAITING},
    {{TORCH, .passes = 192, .updates = 3}, CONFIRMING, AWAIT_UPDATES, STANDING_DONE},
    {{TORCH, .passes = 3, .updates = 2, .replays = 103}, CONFIRMING, AWAIT_UPDATES, STANDING_DONE},
    /* An update that is out of sight. */
    {{TORCH, .passes = 1024}, SHORT_TRIAL, AWAIT_ANYTHING, STANDING_WAITING},
    {{TORCH, .passes = STOP_RULE_PASSES_ALONE}, SHORT_TRIAL, AWAIT_ANYTHING, STANDING_DONE},
    {{TORCH, .passes = STOP_RULE_PASSES_ALONE}, SHORT_TRIAL, AWAIT_UPDATES, STANDING_WAITING},
    {{TORCH, .passes = 13}, SHORT_TRIAL, AWAIT_PASSES, STANDING_DONE},
};

START_TEST(a_trial_is_stopped_only_once_it_has_shown_what_is_awaited)
{
    struct request request = {.skip_steps = 3,
                              .steps = cases[_i].steps,
                              .timed_steps = SHORT_TRIAL,
                              .awaited = cases[_i].awaited};
    ck_assert_int_eq(stop_rule_standing(&cases[_i].progress, &request), cases[_i].standing);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_trial_is_stopped_only_once_it_has_shown_what_is_awaited, 0,
                        (int)(sizeof cases / sizeof *cases));
    return "stop_rule";
}
