#include "cli/finder/shortening.h"

#include "cli/writes/layer.h"

#include <math.h>
#include <sys/param.h>

/* A run that goes on ends after so many steps. It goes this many times as far as any failure came,
 * up to the third. */
#define MOST_STEPS 2500
#define PAST_A_FAILURE 2
#define MOST_STEPS_PAST_A_FAILURE 20000
/* The worst batch is every fourth. */
#define LEAST_BATCHES 4

/* A run that is taken to its end saves its results, which must reach nobody. */
bool shortening_goes_on(const struct evidence *evidence)
{
    const struct find_options *options = evidence->options;
    const struct writes_options *writes = &options->guard.writes;
    return options->confirm_steps && options->expect != EXPECT_INFERENCE &&
           !evidence->given_up_for[CHANGE_RUN] && !writes_are_off(writes) && !writes->uploads;
}

/* A smaller batch takes more steps to the end of an epoch. A leak would fail at any length. */
static uint64_t steps_past_failures(const struct evidence *evidence, uint64_t batch)
{
    double steps = 0;
    for (EACH_TRIAL(trial, evidence)) {
        const struct observation *seen = &trial->seen;
        bool leaks = seen->rise_bytes_per_step > 0 && !seen->memory.is_climbing;
        bool is_scaled = !seen->miniature.changed[CHANGE_EPOCHS] && !evidence->rules.is_curved;
        double scale = is_scaled ? fmax(1, (double)trial->order.batch / (double)batch) : 1;
        if (trial->order.goes_on && trial->verdict == VERDICT_OOM && !leaks)
            steps = fmax(steps, PAST_A_FAILURE * scale * (double)seen->steps);
    }
    return (uint64_t)fmin(steps, MOST_STEPS_PAST_A_FAILURE);
}

struct miniature_request shortening_request(const struct evidence *evidence,
                                            const struct order *order)
{
    const struct find_options *options = evidence->options;
    struct miniature_request request = {
        .run_steps = options->run_steps ?: FIND_DEFAULT_RUN_STEPS,
        .least_steps = steps_past_failures(evidence, order->batch),
        .goes_on_plainly = !options->has_confirm_steps && !options->accepts[RISK_RISING],
    };
    for (enum change change = 0; change < CHANGE_COUNT; change++)
        request.may_change[change] =
            !evidence->given_up_for[change] && (order->goes_on || change == CHANGE_SAMPLES);
    request.may_only_learn = request.may_change[CHANGE_EPOCHS];
    request.most_steps = MIN(MOST_STEPS, request.run_steps);

    miniature_add_loaders(request.loaders, evidence->terms->loaders);
    uint64_t accumulation = 1;
    for (size_t i = evidence->count; i-- > 0;) {
        const struct trial *trial = &evidence->trials[i];
        const struct torch_seen *torch = &trial->seen.torch;
        miniature_add_loaders(request.loaders, trial->seen.miniature.loaders);
        if (!verdict_passed(trial->verdict))
            continue;
        request.may_only_learn &= trial->order.batch != order->batch;
        /* Some programs accumulate less as their batch grows. */
        if (torch->updates && accumulation == 1 && trial->order.batch * 2 > order->batch)
            accumulation = MAX(1, torch->backward_passes / torch->updates);
    }
    if (options->expect == EXPECT_INFERENCE)
        miniature_add_loaders(request.loaders, "all");
    request.later_batches = MAX(LEAST_BATCHES, 2 * accumulation);
    request.first_batches = MAX(options->skip_steps + order->steps, 3 * accumulation);
    return request;
}

static bool has_passed_with(const struct evidence *evidence, enum change change)
{
    for (EACH_TRIAL(trial, evidence))
        if (verdict_passed(trial->verdict) && trial->seen.miniature.changed[change] &&
            !trial->seen.miniature.has_only_learnt)
            return true;
    return false;
}

/* What was brought forward may have ended the program, which would then seem to have run whole. */
static bool has_ended_too_soon(const struct trial *trial)
{
    const struct miniature_seen *seen = &trial->seen.miniature;
    uint64_t least =
        MIN(seen->late_pass, seen->changed[CHANGE_EPOCHS] ? trial->order.steps : UINT64_MAX);
    return trial->seen.exited && trial->seen.torch.backward_passes + 1 < least;
}

enum change shortening_to_blame(const struct evidence *evidence, const struct trial *trial)
{
    const struct miniature_seen *seen = &trial->seen.miniature;
    if (trial->verdict == VERDICT_OOM)
        return CHANGE_COUNT;
    if (verdict_passed(trial->verdict) && has_ended_too_soon(trial))
        return CHANGE_LATE;
    if (verdict_passed(trial->verdict)) {
        /* A loader that was never used may be for an evaluation that waits for a late step. */
        bool has_missed = trial->seen.exited && seen->changed[CHANGE_EPOCHS] &&
                          seen->has_unused_loader && !seen->has_evaluated && !seen->has_only_learnt;
        return seen->piles_up ? CHANGE_TRIMS : has_missed ? CHANGE_EPOCHS : CHANGE_COUNT;
    }
    for (enum change change = 0; change < CHANGE_COUNT; change++)
        if (seen->changed[change] && !has_passed_with(evidence, change))
            return change;
    return CHANGE_COUNT;
}

const char *shortening_without(enum change change)
{
    static const char *const words[CHANGE_COUNT] = {
        [CHANGE_LATE] = "without bringing its late steps forward",
        [CHANGE_TRIMS] = "with whole evaluations and saves",
        [CHANGE_EPOCHS] = "with whole epochs",
        [CHANGE_SAMPLES] = "with its batches as they come",
        [CHANGE_RUN] = "for its first steps alone",
    };
    return words[change];
}

bool shortening_tries_resuming(const struct evidence *evidence, const struct trial *trial)
{
    const struct miniature_seen *own = &trial->seen.miniature;
    bool has_tried = false, has_resumed = false;
    for (EACH_TRIAL(other, evidence)) {
        has_tried |= other->seen.miniature.was_run_again;
        has_resumed |= other->seen.miniature.has_resumed;
    }
    return own->saved_at && !own->has_only_learnt && (has_resumed || !has_tried) &&
           (trial->order.goes_on || trial->seen.exited) && shortening_goes_on(evidence) &&
           !evidence->options->launcher;
}

bool shortening_ran_whole(const struct observation *seen)
{
    return seen->exited && !seen->miniature.changed[CHANGE_EPOCHS];
}

uint64_t shortening_run_steps(const struct find_options *options, const struct observation *seen)
{
    uint64_t shown = shortening_ran_whole(seen) ? MAX(seen->steps, 1) : seen->miniature.run_steps;
    /* People count optimizer steps. */
    uint64_t each = seen->torch.updates ? MAX(1, seen->steps / seen->torch.updates) : 1;
    if (options->run_steps)
        return each * options->run_steps;
    return seen->exited && shown ? shown : MAX(each * FIND_DEFAULT_RUN_STEPS, shown);
}
