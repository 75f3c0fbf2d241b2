#include "cli/finder/result/risks.h"

#include "cli/finder/allowance.h"
#include "cli/finder/result/failure.h"
#include "cli/finder/result/need.h"
#include "cli/finder/shortening.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* No run is this long. */
#define FARTHEST_STEP 1e6
/* Nor is any accumulation this deep. */
#define PASSES_BEYOND_ACCUMULATION 1024
/* Uneven steps are no risk to a batch that is this many times below one that allows for them. */
#define AMPLE_MARGIN 2

#define RISK(kind, ...) result_add_risk(result, kind, xasprintf(__VA_ARGS__))

/* Whether the answer has been lowered for a risk of this kind, if it had to be. */
static bool is_remedied(const struct evidence *evidence, enum risk_kind kind)
{
    return evidence->plan.state == PLAN_FOUND && !evidence->rules.wants_edge &&
           !evidence_trial(evidence, evidence->plan.sample)->is_settled &&
           !evidence->options->accepts[kind];
}

static void check_neighbours(const struct evidence *evidence, struct result *result)
{
    const struct trial *first = NULL;
    bool was_missing = false, is_missing = false;
    for (EACH_TRIAL(trial, evidence)) {
        is_missing = trial->seen.memory_missing;
        was_missing |= is_missing;
        if (trial_was_disturbed(trial, evidence->options->guard.sim) &&
            (!first || trial->order.batch < first->order.batch))
            first = trial;
    }
    if (first && *first->seen.refusal.neighbour) {
        RISK(RISK_NEIGHBOUR,
             "a neighbour interfered: %s was twice refused below the limit because "
             "%s; a larger size may fit without it, and --resume runs such sizes again",
             options_name(evidence->options, first->order.batch).text,
             first->seen.refusal.neighbour);
    } else if (first) {
        const struct card *card = cards_find(evidence->cards, observation_device(&first->seen));
        RISK(RISK_NEIGHBOUR,
             "a neighbour interfered: at %s the driver twice refused memory below "
             "the limit, so %s holds part of GPU %" PRIu64 " and a larger size may fit without it",
             options_name(evidence->options, first->order.batch).text,
             *card->neighbours ? card->neighbours : "another program", card->ordinal);
    } else if (was_missing) {
        const char *words = "after a trial, the GPU had less memory free than at the start; "
                            "another program may have taken it";
        if (is_missing)
            RISK(RISK_NEIGHBOUR, "%s", words);
        else
            result_warn(result, "%s", words);
    }
}

static void check_simulator(const struct evidence *evidence, struct result *result)
{
    struct observation all = {0};
    for (EACH_TRIAL(trial, evidence))
        observation_merge(&all, &trial->seen);
    if (need_bytes(evidence))
        observation_merge(&all, &evidence->need->seen);
    const struct card *card = evidence_binding_card(evidence);
    struct sim_margin margin = sim_notes_margin(&all.notes, card->limit_bytes);
    char *left_out = sim_notes_sentence(&all.notes, SIM_NOTE_NOT_MODELLED);
    char *guessed = sim_notes_sentence(&all.notes, SIM_NOTE_DATA_DEPENDENT);
    /* Only a saved search can say this. They are a few MiB at any batch, well within the headroom.
     */
    if (strcmp(all.notes.not_modelled, "cuBLAS's own buffers") == 0)
        result_warn(result, "%s", left_out);
    else if (left_out && is_remedied(evidence, RISK_UNMODELLED) && margin.covers_all &&
             !evidence->plan.lacks_margin)
        result_note(result,
                    "The simulator only estimates %s, so the answer keeps %s of the limit free.",
                    all.notes.not_modelled,
                    size_text(MAX(margin.bytes, card->limit_bytes - card->trial_bytes)).text);
    else if (left_out)
        RISK(RISK_UNMODELLED, "%s", left_out);
    if (guessed)
        RISK(RISK_GUESSED_VALUES, "%s", guessed);
    if (evidence->stalled) {
        const char *words = "the program reads flags back from the GPU, and does not get through "
                            "its work when all are made true, so only the memory with all false "
                            "was checked; see";
        char *log = trial_log_path(result->folder, evidence->stalled);
        /* The risk is dropped if there is one of its kind already. */
        result_warn(result, "%s %s", words, log);
        RISK(RISK_GUESSED_VALUES, "%s %s", words, log);
        free(log);
    }
    free(left_out);
    free(guessed);
}

static void check_adapting(const struct evidence *evidence, struct result *result)
{
    const struct trial *first = NULL;
    for (EACH_TRIAL(trial, evidence)) {
        /* What the program itself never hears of is its allocator's business, and a retry. */
        bool is_its_own = trial->adaptation != ADAPTED_ALWAYS || trial->seen.torch.ooms ||
                          trial->seen.refusal.work_followed;
        if (trial->adaptation && is_its_own && (!first || trial->order.batch < first->order.batch))
            first = trial;
    }
    if (first && first->adaptation == ADAPTED_ALWAYS)
        RISK(RISK_ADAPTS,
             "at every size the program asked for %s, was refused, and carried on without it; "
             "with more memory it may behave otherwise",
             size_text(first->seen.refusal.first_unmet_bytes).text);
    else if (first)
        RISK(RISK_ADAPTS,
             "the program adapts to a lack of memory, as by shrinking or skipping a batch or by "
             "moving layers to the CPU, so a size that is too large does not stop it: "
             "%s %.400s. Such sizes were counted as not fitting",
             options_name(evidence->options, first->order.batch).text, first->why.message);
}

static void check_training(const struct evidence *evidence, const struct observation *seen,
                           struct result *result)
{
    const struct torch_seen *torch = &seen->torch;
    bool is_inference = evidence->options->expect == EXPECT_INFERENCE;
    if (!torch->is_seen && evidence->options->expect == EXPECT_TRAINING)
        result_warn(result, "--expect training could not be checked: no PyTorch was seen");
    if (!torch->is_seen || torch->updates >= 2 || (is_inference && !torch->backward_passes))
        return;
    bool has_ended = seen->exited, may_have_skipped = false;
    uint64_t most_passes = 0;
    for (EACH_TRIAL(trial, evidence)) {
        const struct observation *other = &trial->seen;
        has_ended |= other->exited && verdict_passed(trial->verdict);
        may_have_skipped |= other->miniature.has_optimizer && other->notes.guess_read;
        most_passes = MAX(most_passes, other->torch.backward_passes);
    }
    if (torch->is_blind)
        RISK(RISK_NO_TRAINING,
             "bsguard cannot see the backward passes of this PyTorch release, so it fell back to "
             "kernel launches, which do not tell training from evaluation; --steps 0 lets trials "
             "finish");
    else if (torch->updates)
        RISK(RISK_NO_TRAINING,
             "only one optimizer step was seen, and the second, which has the optimizer's state "
             "beside it from the start, often needs more; let the program run longer");
    else if (!most_passes && may_have_skipped)
        RISK(RISK_NO_TRAINING,
             "the program made an optimizer and ran no backward pass, after reading values that "
             "the simulator can only guess; if they decide whether it trains, use a real card, and "
             "if it never does, give --expect inference");
    else if (!torch->backward_passes && has_ended)
        result_note(result, "The program ended with no backward pass, so the answer is for "
                            "inference and not for training.");
    else if (!torch->backward_passes)
        RISK(RISK_NO_TRAINING,
             "no backward pass was seen before --timeout, so the answer is for inference; if "
             "training comes later, raise --timeout, and if not, give --expect inference");
    else if (!is_inference && (has_ended || most_passes >= PASSES_BEYOND_ACCUMULATION))
        result_note(result,
                    "No optimizer step was seen, as when the update is compiled or hand-written, "
                    "so backward passes were counted instead.");
    else
        RISK(RISK_NO_TRAINING,
             "%" PRIu64 " backward passes and no optimizer step were seen; unless the update is "
             "compiled or hand-written, the answer leaves out the optimizer's state, so %s",
             most_passes, is_inference ? "drop --expect inference" : "raise --timeout");
}

/* PyTorch's leaked tensors first fill its cache, which can grow only by blocks that fit. */
static double room_to_rise(const struct observation *seen, uint64_t limit_bytes)
{
    const struct memory_seen *memory = &seen->memory;
    if (!memory->reserved_bytes)
        return (double)(limit_bytes - MIN(limit_bytes, seen->peak_bytes));
    uint64_t taken_bytes = memory->outside_bytes + memory->reserved_bytes;
    uint64_t spare_bytes = limit_bytes - MIN(limit_bytes, taken_bytes);
    spare_bytes -= spare_bytes % MAX(memory->largest_bytes, 1);
    return fmax(0,
                (double)(memory->reserved_bytes + spare_bytes) - (double)memory->step_peak_bytes);
}

static void check_rising(const struct evidence *evidence, const struct trial *trial,
                         struct result *result)
{
    const struct observation *seen = &trial->seen;
    const struct torch_seen *torch = &seen->torch;
    /* What rose has fitted to the end. */
    bool has_fitted = shortening_ran_whole(seen) && !evidence->options->run_steps;
    if (!(seen->rise_bytes_per_step > 0) || has_fitted || result->limit_step)
        return;
    uint64_t limit_bytes = cards_find(evidence->cards, seen->device)->limit_bytes;
    double step = (double)seen->steps + room_to_rise(seen, limit_bytes) / seen->rise_bytes_per_step;
    double updates_a_step = (double)torch->updates / (double)MAX(seen->steps, 1);
    bool outlasts_run = step > (double)shortening_run_steps(evidence->options, seen);
    if (outlasts_run && step * (updates_a_step ?: 1) > FARTHEST_STEP)
        return;
    result->limit_step = (uint64_t)step + 1;
    char in_updates[64] = "";
    if (updates_a_step && updates_a_step < 0.75)
        snprintf(in_updates, sizeof in_updates, " (optimizer step %.0f)", step * updates_a_step);
    char *words = xasprintf("memory was still rising at %s, by %s a step; at that rate it reaches "
                            "the limit at about step %" PRIu64 "%s",
                            options_name(evidence->options, trial->order.batch).text,
                            size_text((uint64_t)seen->rise_bytes_per_step).text, result->limit_step,
                            in_updates);
    if (outlasts_run)
        result_note(result, "The run ends in time, but %s.", words);
    else
        RISK(RISK_RISING, "%s", words);
    free(words);
}

static struct phrase what_varies(const struct observation *seen, bool is_evaluation)
{
    const struct unevenness *uneven = &seen->memory.uneven;
    if (is_evaluation)
        return text_phrase(
            "evaluation took %s before the optimizer had its state, and was not seen again",
            size_text(seen->miniature.early_evaluation_bytes).text);
    if (!uneven->most_bytes)
        return text_phrase("there are too many samples to measure them all");
    return text_phrase(
        "beyond what lasts, the middle half of the steps took %s to %s and the largest %s",
        size_text(uneven->low_bytes).text, size_text(uneven->high_bytes).text,
        size_text(uneven->most_bytes).text);
}

static void check_unevenness(const struct evidence *evidence, const struct trial *trial,
                             struct result *result)
{
    const struct sizes *allowed = &evidence->options->allowed;
    double batch = (double)trial->order.batch, safe = allowance_for_rare_steps(evidence, trial);
    double for_evaluation = allowance_for_evaluation(evidence, trial);
    bool is_evaluation = for_evaluation && for_evaluation < fmin(batch, safe ?: batch);
    safe = is_evaluation ? for_evaluation : safe;
    if (!safe || safe >= AMPLE_MARGIN * batch ||
        (is_remedied(evidence, RISK_UNEVEN) && !evidence->plan.lacks_safe_size))
        return;
    uint64_t rank = sizes_rank(allowed, (uint64_t)fmin(safe, batch));
    uint64_t safe_batch = rank ? sizes_at(allowed, rank) : 0;
    struct phrase advice =
        rank ? text_phrase("%s should allow", options_name(evidence->options, safe_batch).text)
             : text_phrase("no allowed size is sure to allow");
    struct risk *risk =
        RISK(RISK_UNEVEN,
             "the need varies from step to step at %s: %s, so a later one may not fit; %s for "
             "the largest to be expected in the run",
             options_name(evidence->options, trial->order.batch).text,
             what_varies(&trial->seen, is_evaluation).text, advice.text);
    risk->batch = risk->batch ?: safe_batch;
}

static void check_retries(const struct evidence *evidence, struct result *result)
{
    const struct plan *plan = &evidence->plan;
    char clean[96] = "no size ran without them, so there is no clean_batch";
    if (plan->clean_batch)
        snprintf(clean, sizeof clean, "clean_batch, the largest that ran without them, is %" PRIu64,
                 plan->clean_batch);
    RISK(RISK_RETRIES, "%s fits only by allocator retries, which are slow and can fail later; %s",
         options_name(evidence->options, plan->batch).text, clean);
}

/* The smallest size has got through its steps, and has then been filled by what it leaks. */
static void check_late_leak(const struct evidence *evidence, struct result *result)
{
    const struct trial *trial = evidence_trial(evidence, evidence->plan.sample);
    const struct observation *seen = &trial->seen;
    if (!seen->miniature.changed[CHANGE_RUN] || !failure_is_of_rising(evidence))
        return;
    result->limit_step = seen->steps + 1;
    RISK(RISK_RISING, "even at %s memory rose by %s a step, and reached the limit at step %" PRIu64,
         options_name(evidence->options, trial->order.batch).text,
         size_text((uint64_t)seen->rise_bytes_per_step).text, result->limit_step);
}

void risks_collect(const struct evidence *evidence, struct result *result)
{
    const struct plan *plan = &evidence->plan;
    check_neighbours(evidence, result);
    check_simulator(evidence, result);
    if (plan->state == PLAN_NOTHING_FITS)
        check_late_leak(evidence, result);
    if (plan->state != PLAN_FOUND)
        return;
    check_training(evidence, &evidence_trial(evidence, plan->sample)->seen, result);
    check_adapting(evidence, result);
    /* The run that came last first; on the simulator there may be one with bytes read otherwise. */
    for (uint64_t other = 0; other < 2; other++) {
        const struct sample *pass =
            confirm_pass(evidence->samples, plan->batch, plan->sample->read_byte ^ other);
        if (!pass)
            continue;
        const struct trial *trial = evidence_trial(evidence, pass);
        check_rising(evidence, trial, result);
        check_unevenness(evidence, trial, result);
        if (allowance_has_steady_retries(evidence, trial))
            check_retries(evidence, result);
    }
}
