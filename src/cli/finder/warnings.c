#include "cli/finder/warnings.h"

#include "cli/finder/causes.h"
#include "cli/finder/risks.h"
#include "cli/render/advice.h"
#include "cli/trial/verdict.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define WARN(...) results_warn(results, __VA_ARGS__)
#define NOTE(...) results_note(results, __VA_ARGS__)

static void tell_of_trials(const struct search *search, struct results *results)
{
    struct observation all = {0};
    for (EACH_RECORD(record, &search->history))
        observation_merge(&all, &record->seen);
    if (*search->store.state.why_cold.message)
        NOTE("%s", search->store.state.why_cold.message);
    if (*search->why_fewer_jobs.message)
        NOTE("%s", search->why_fewer_jobs.message);
    if (all.survivors)
        WARN("%" PRIu64 " processes outlived SIGKILL and may still hold memory", all.survivors);
    if (all.slow_lines)
        WARN("--step-regex ran out of time on %" PRIu64 " lines, which were not counted as steps; "
             "repeats inside repeats, as in (\\w+ ?)+, are the usual cause",
             all.slow_lines);
}

static void tell_of_card(const struct search *search, struct results *results)
{
    const struct card *card = search_binding_card(search);
    char *beside = causes_beside_the_batch(search);
    if (*beside)
        WARN("%s", beside);
    else if (search->cards.count > 1 && search->plan.bound && !search->store.state.has_own_cards)
        NOTE("GPU %" PRIu64 " is the one that binds.", card->ordinal);
    free(beside);
    if (*card->neighbours && card->limit_is_default)
        NOTE("The answer is for the %s that %s left free on GPU %" PRIu64 ".",
             size_text(card->limit_bytes).text, card->neighbours, card->ordinal);
}

static void tell_of_bound(const struct search *search, struct results *results)
{
    const struct plan *plan = &search->plan;
    const struct find_options *options = &search->options;
    if (plan->bound && plan->bound->verdict != VERDICT_OOM) {
        const struct record *record = history_record(&search->history, plan->bound);
        char *log = search_log_path(search, record);
        WARN("the search was bounded by '%s' at %s (%s), not by GPU memory; see %s%s",
             verdict_name(record->verdict), search_name(search, plan->bound->batch).text,
             record->why.message, log, plan->bound->rejected ? "; " CAUSES_OF_REJECTION : "");
        free(log);
        if (record->verdict == VERDICT_EMPTY && record->seen.torch.backward_passes)
            NOTE("A trial needs two optimizer steps; give the program more data or more epochs.");
        else if (record->verdict == VERDICT_EMPTY && !options->step_regex)
            NOTE("A run of very few steps shows none to detection; --step-regex counts them all.");
    } else if (options->prefer) {
        NOTE("The preferred %s, %" PRIu64 ", %s.", options->searched, options->prefer,
             plan->batch == options->prefer ? "fits" : "does not fit");
    } else if (plan->batch == batch_at(&options->allowed, options->allowed.count)) {
        NOTE("%s is the largest allowed; a larger one may fit too.",
             search_subject(search, plan->batch).text);
    }
    if (plan->multiple_of)
        NOTE("The program failed at sizes that are no multiple of %" PRIu64 ", so only multiples "
             "were run after that; --multiple-of saves those trials.",
             plan->multiple_of);
    if (plan->flat_from)
        WARN("the peak was the same at %s as at %" PRIu64 "; %s",
             search_name(search, plan->flat_from->batch).text, plan->batch,
             causes_of_flatness(search).message);
}

static void tell_of_speed(const struct search *search, const struct observation *seen,
                          struct results *results)
{
    const struct plan *plan = &search->plan;
    if (plan->fastest)
        NOTE("Batch %" PRIu64 " ran %.1f samples/s, its step times varying by %.1f%%; the best was "
             "%.1f at batch %" PRIu64 ".",
             plan->batch, plan->trial->samples_per_second, 100 * plan->trial->step_spread,
             plan->fastest->samples_per_second, plan->fastest->batch);
    if (plan->noisy)
        WARN("the step times vary too much to tell sizes 2%% apart, so the smallest size within "
             "the noise was chosen; more --steps would sharpen it");
    if (plan->mixed_units)
        WARN("at some sizes the detected step was another unit of work, so their speeds were not "
             "compared; --step-regex avoids that");
    if (seen->workers > 1 && search->options.step_regex && !search->options.step_regex_has_group)
        WARN("--step-regex has no group, so if several processes print each step, steps and "
             "speeds are too high; put the step number in parentheses");
    if (seen->workers > 1 && plan->trial->samples_per_second > 0 &&
        options_search_batch(&search->options))
        NOTE(search->options.batch_is == BATCH_IN_TOTAL
                 ? "Speeds are for all %" PRIu64 " processes together, at the slowest one's pace."
                 : "Speeds are for one process, the slowest of %" PRIu64 ".",
             seen->workers);
}

static void tell_of_run(const struct search *search, const struct record *record,
                        struct results *results)
{
    const struct observation *seen = &record->seen;
    if (seen->timed_out && record->order.confirming && record->order.steps)
        WARN("--timeout ended the confirming run after %" PRIu64 " of its %" PRIu64 " steps",
             seen->steps, search->options.skip_steps + record->order.steps);
    else if (seen->timed_out && record->order.confirming)
        WARN("--timeout ended the confirming run before the program's end");
    if (*seen->messages.gpu_oom && !seen->refusals)
        WARN("%s was never refused, yet it printed: %s",
             search_name(search, record->order.batch).text, seen->messages.gpu_oom);
}

static struct sentence work_text(const struct observation *seen)
{
    const struct torch_seen *torch = &seen->torch;
    struct sentence work;
    if (torch->backward_passes || torch->optimizer_steps)
        snprintf(work.text, sizeof work.text, "%s%s", verdict_training_text(torch).text,
                 seen->detected && seen->steps > torch->backward_passes
                     ? ", and replays of a CUDA graph, in which neither can be seen"
                     : "");
    else if (!seen->steps)
        snprintf(work.text, sizeof work.text, "as long as its memory took to settle");
    else
        snprintf(work.text, sizeof work.text, "%" PRIu64 " steps%s", seen->steps,
                 !seen->detected  ? ""
                 : torch->is_seen ? ", counted from kernel launches"
                                  : ", counted from kernel launches since no PyTorch was seen");
    return work;
}

/* What goes after the answer's number, so that nobody takes it for the exact edge. */
static struct sentence roughness_text(const struct plan *plan)
{
    struct sentence roughness = {""};
    if (plan->is_rough)
        snprintf(roughness.text, sizeof roughness.text,
                 " (not an exact edge: %" PRIu64
                 " failed, and --within left the sizes between open)",
                 plan->bound->batch);
    return roughness;
}

static void tell_of_coverage(const struct search *search, const struct record *record,
                             struct results *results)
{
    const struct observation *seen = &record->seen;
    uint64_t batch = record->order.batch;
    results->confirmed_steps = seen->steps;
    char caveat[sizeof(struct sentence) + 64] = "";
    if (results->risk_count)
        snprintf(caveat, sizeof caveat, ", but may not last (risk%s: %s)",
                 results->risk_count > 1 ? "s" : "", results_risks_text(results).text);
    bool is_confirmed = record->order.steps > search->options.steps && !results->risk_count;
    struct sentence roughness = roughness_text(&search->plan);
    struct size_name subject = search_subject(search, batch);
    if (!seen->exited)
        NOTE("%s%s %s %s%s. What first happens later, such as "
             "evaluation or saving, is not covered; --steps 0 lets trials finish.",
             subject.text, roughness.text, is_confirmed ? "was confirmed over" : "ran for",
             work_text(seen).text, caveat);
    else if (seen->steps || seen->torch.backward_passes)
        NOTE("%s%s ran to the program's end, over %s%s.", subject.text, roughness.text,
             work_text(seen).text, caveat);
    else if (seen->idle_steps)
        NOTE("%s%s ran to the program's end%s. It launched nothing in the steps that "
             "it printed, so no trial was stopped or timed.",
             subject.text, roughness.text, caveat);
    else
        NOTE("%s%s ran to the program's end%s. No steps were found, so no trial was "
             "timed; --step-regex can name the steps.",
             subject.text, roughness.text, caveat);

    const struct history *history = &search->history;
    const struct trial *zeros = confirm_pass(history_trials(history), batch, 0);
    const struct trial *ones = confirm_pass(history_trials(history), batch, 1);
    if (zeros && ones)
        WARN("the program reads values back from the GPU that can steer its memory, so "
             "%s was %s both ways and the worse was kept (peak %s reading 0, %s "
             "reading 1)",
             search_name(search, batch).text, results->risk_count ? "run" : "confirmed",
             size_text(history_record(history, zeros)->seen.peak_bytes).text,
             size_text(history_record(history, ones)->seen.peak_bytes).text);
    size_t from = trials_trusted_from(history_trials(&search->history));
    const struct record *failed = &search->history.records[from];
    if (from)
        NOTE("%s passed at first but failed its confirming run after %" PRIu64
             " steps, so the answer was lowered.",
             search_subject(search, failed->order.batch).text, failed->seen.steps);
}

void warnings_collect(const struct search *search, struct results *results)
{
    const struct plan *plan = &search->plan;
    const struct find_options *options = &search->options;
    risks_collect(search, results);
    tell_of_trials(search, results);
    if (plan->state != PLAN_FOUND)
        return;
    const struct record *record = history_record(&search->history, plan->trial);
    tell_of_coverage(search, record, results);
    tell_of_run(search, record, results);
    if (options->searched)
        tell_of_bound(search, results);
    tell_of_card(search, results);
    tell_of_speed(search, &record->seen, results);

    results->processes = MAX(record->seen.workers, 1);
    if (!options_search_batch(options))
        return;
    /* A total is to the advice what one process's batch is with no other process. */
    uint64_t copies = options->batch_is == BATCH_IN_TOTAL ? 1 : results->processes;
    results->advice = advice_for(&options->advice, &options->allowed, plan->batch, copies);
    struct advice_lines lines = advice_describe(&options->advice, results->advice,
                                                options->batch_is == BATCH_IN_TOTAL ? 0 : copies);
    for (size_t i = 0; i < lines.count; i++)
        NOTE("%s", lines.text[i]);
    if (lines.count && copies > 1)
        NOTE("That takes {batch} as each process's own; if the program splits it between them, "
             "give --batch-is total.");
}
