#include "cli/commands/find/warnings.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/commands/find/runner.h"
#include "cli/render/advice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FLAT_CAUSES                                                                             \
    "check that {batch} reaches the program; that the data set is larger than the batch (else " \
    "set --max-batch); and that the framework does not take its memory at the start (JAX: "     \
    "XLA_PYTHON_CLIENT_PREALLOCATE=false; TensorFlow: TF_FORCE_GPU_ALLOW_GROWTH=true)"

static void add(char **list, char *text)
{
    size_t count = 0;
    while (text && list[count] && strcmp(list[count], text) != 0)
        count++;
    if (list[count] || count == RESULTS_MOST_REMARKS)
        free(text);
    else
        list[count] = text;
}

#define WARN(...) add(results->warnings, xasprintf(__VA_ARGS__))
#define NOTE(...) add(results->notes, xasprintf(__VA_ARGS__))

static void tell_of_trials(const struct search *search, struct results *results)
{
    const struct find_options *options = &search->options;
    const struct record *disturbed = NULL;
    struct observation all = {0};
    for (size_t i = 0; i < search->history.count; i++) {
        const struct record *record = &search->history.records[i];
        observation_merge(&all, &record->seen);
        if (record->seen.driver_refusals && !options->guard.sim &&
            (!disturbed || record->order.batch < disturbed->order.batch))
            disturbed = record;
    }
    if (disturbed)
        WARN("a neighbour interfered: at batch %" PRIu64 " the driver twice refused memory below "
             "the limit, so another program holds part of the GPU and a larger batch may fit "
             "without it",
             disturbed->order.batch);
    if (all.memory_missing)
        WARN("after a trial, the GPU had less memory free than at the start; another program may "
             "have taken it");
    if (all.survivors)
        WARN("%" PRIu64 " processes outlived SIGKILL and may still hold memory", all.survivors);
    if (all.slow_lines)
        WARN("--step-regex ran out of time on %" PRIu64 " lines, which were not counted as steps; "
             "repeats inside repeats, as in (\\w+ ?)+, are the usual cause",
             all.slow_lines);
    for (enum sim_note note = SIM_NOTE_NOT_MODELLED; note < SIM_NOTE_COUNT; note++)
        add(results->warnings, sim_notes_sentence(&all.notes, note));
}

static void tell_of_bound(const struct search *search, struct results *results)
{
    const struct plan *plan = &search->plan;
    const struct find_options *options = &search->options;
    if (plan->bound && plan->bound->verdict != VERDICT_OOM) {
        const struct record *record = history_record(&search->history, plan->bound);
        char *log = runner_log_path(search, record);
        WARN("the search was bounded by '%s' at batch %" PRIu64 " (%s), not by GPU memory; see %s",
             verdict_name(record->verdict), plan->bound->batch, record->why.message, log);
        free(log);
        if (record->verdict == VERDICT_EMPTY && !options->step_regex)
            NOTE("A run of very few steps shows none to detection; --step-regex counts them all.");
    } else if (options->prefer) {
        NOTE("The preferred batch, %" PRIu64 ", %s.", options->prefer,
             plan->batch == options->prefer ? "fits" : "does not fit");
    } else if (plan->batch == batch_at(&options->allowed, options->allowed.count)) {
        NOTE("Batch %" PRIu64 " is the largest allowed; a larger one may fit too.", plan->batch);
    }
    if (plan->flat_from)
        WARN("the peak was the same at batch %" PRIu64 " as at %" PRIu64 "; " FLAT_CAUSES,
             plan->flat_from->batch, plan->batch);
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
    if (seen->workers > 1 && plan->trial->samples_per_second > 0)
        NOTE("Speeds are for one process, the slowest of %" PRIu64 ".", seen->workers);
}

static void tell_of_run(const struct search *search, const struct record *record,
                        struct results *results)
{
    const struct observation *seen = &record->seen;
    uint64_t batch = record->order.batch;
    if (seen->timed_out)
        WARN("--timeout ended the confirming run after %" PRIu64 " of its %" PRIu64 " steps",
             seen->steps, search->options.skip_steps + record->order.steps);
    if (*seen->messages.gpu_oom)
        WARN("batch %" PRIu64 " was never refused, yet it printed: %s", batch,
             seen->messages.gpu_oom);
    if (seen->exited && seen->left_refused)
        WARN("at batch %" PRIu64 " the program exited with code 0 straight after a refusal; check "
             "that it did its work",
             batch);
    if (seen->rise_bytes_per_step > 0) {
        uint64_t limit_bytes = cards_find(&search->cards, seen->device)->limit_bytes;
        double room_bytes = (double)(limit_bytes - MIN(limit_bytes, seen->peak_bytes));
        results->limit_step = seen->steps + (uint64_t)(room_bytes / seen->rise_bytes_per_step) + 1;
        WARN("memory was still rising at batch %" PRIu64 ", by %s a step; at that rate it reaches "
             "the limit at about step %" PRIu64,
             batch, size_text((uint64_t)seen->rise_bytes_per_step).text, results->limit_step);
    }
}

static void tell_of_coverage(const struct search *search, const struct record *record,
                             struct results *results)
{
    const struct observation *seen = &record->seen;
    uint64_t batch = record->order.batch;
    results->confirmed_steps = seen->steps;
    if (!seen->exited)
        NOTE("Batch %" PRIu64 " %s %" PRIu64 " steps. What first happens later, such as "
             "evaluation or saving, is not covered; --steps 0 lets trials finish.",
             batch, record->order.steps > search->options.steps ? "was confirmed over" : "ran for",
             seen->steps);
    else if (seen->steps)
        NOTE("Batch %" PRIu64 " ran to the program's end, over %" PRIu64 " steps.", batch,
             seen->steps);
    else
        NOTE("No steps were found, so each trial ran to the program's end and none was timed; "
             "--step-regex can name the steps.");

    const struct history *history = &search->history;
    const struct trial *zeros = confirm_pass(history_trials(history), batch, 0);
    const struct trial *ones = confirm_pass(history_trials(history), batch, 1);
    if (zeros && ones)
        WARN("the program reads values back from the GPU that can steer its memory, so batch "
             "%" PRIu64 " was confirmed both ways and the worse was kept (peak %s reading 0, %s "
             "reading 1)",
             batch, size_text(history_record(history, zeros)->seen.peak_bytes).text,
             size_text(history_record(history, ones)->seen.peak_bytes).text);
    size_t from = trials_trusted_from(history_trials(&search->history));
    const struct record *failed = &search->history.records[from];
    if (from)
        NOTE("Batch %" PRIu64 " passed at first but failed its confirming run after %" PRIu64
             " steps, so the answer was lowered.",
             failed->order.batch, failed->seen.steps);
}

void warnings_collect(const struct search *search, struct results *results)
{
    const struct plan *plan = &search->plan;
    const struct find_options *options = &search->options;
    tell_of_trials(search, results);
    if (plan->state != PLAN_FOUND)
        return;
    const struct record *record = history_record(&search->history, plan->trial);
    tell_of_coverage(search, record, results);
    tell_of_run(search, record, results);
    tell_of_bound(search, results);
    tell_of_speed(search, &record->seen, results);
    if (plan->trial->verdict == VERDICT_RECOVERED) {
        char clean[96] = "no size ran without them, so there is no clean_batch";
        if (plan->clean_batch)
            snprintf(clean, sizeof clean,
                     "clean_batch, the largest that ran without them, is %" PRIu64,
                     plan->clean_batch);
        WARN("batch %" PRIu64 " fits only by allocator retries, which are slow and can fail later; "
             "%s",
             plan->batch, clean);
    }

    results->processes = MAX(record->seen.workers, 1);
    results->advice =
        advice_for(&options->advice, &options->allowed, plan->batch, results->processes);
    struct advice_lines lines =
        advice_describe(&options->advice, results->advice, results->processes);
    for (size_t i = 0; i < lines.count; i++)
        NOTE("%s", lines.text[i]);
}

static const char *remedy_for(const struct search *search, const struct record *record)
{
    const struct observation *seen = &record->seen;
    if (record->verdict == VERDICT_ERROR)
        return "; that is not a lack of GPU memory";
    if (!seen->attached)
        return "; it never used the GPU";
    if (seen->steps)
        return seen->was_stepping ? "; raise --timeout" : "";
    if (search->options.step_regex)
        return "; check that --step-regex matches its output";
    return "; no steps were found in its kernel launches, so give --step-regex, let it end by "
           "itself, or raise --timeout";
}

int warnings_explain_ending(const struct search *search, struct error *message)
{
    const struct plan *plan = &search->plan;
    const struct record *record = history_record(&search->history, plan->trial);
    const struct observation *seen = &record->seen;
    const struct card *card = cards_find(&search->cards, seen->device);
    uint64_t batch = plan->trial->batch;
    switch (plan->state) {
    case PLAN_NOTHING_FITS:
        error_set(message,
                  "nothing fits: even the smallest batch, %" PRIu64 ", ran out of memory in %s%s",
                  batch, size_text(card->trial_bytes).text,
                  card->trial_bytes < card->limit_bytes ? " (the limit less --headroom)" : "");
        return 1;
    case PLAN_UNSUPPORTED:
        error_set(message, "the simulator cannot run this program: it %s; %s", record->why.message,
                  seen->notes.static_runtime ? "link it with -cudart shared, or use a real GPU"
                                             : "that is not modelled, so use a real GPU");
        break;
    case PLAN_NO_MEMORY:
        error_set(message, "the program allocated no GPU memory at batch %" PRIu64 "; %s", batch,
                  seen->attached ? "it started CUDA, so check that the model is moved to the GPU"
                                 : "it never used CUDA under bsguard, so check that it does not "
                                   "run on the CPU, in a container, or without LD_PRELOAD");
        break;
    case PLAN_FLAT:
        error_set(message,
                  "memory does not grow with the batch: the peak was %s from batch %" PRIu64
                  " to %" PRIu64 "; " FLAT_CAUSES,
                  size_text(plan->trial->peak_bytes).text, plan->flat_from->batch, batch);
        break;
    case PLAN_UNTIMED:
        error_set(message,
                  "--goal fastest needs timed steps, and batch %" PRIu64 " showed too "
                  "few; let the program run longer, or give --step-regex",
                  batch);
        break;
    default:
        error_set(message, "no size has passed: at batch %" PRIu64 " the program %.400s (%s)%s",
                  batch, record->why.message, verdict_name(record->verdict),
                  remedy_for(search, record));
    }
    return EXIT_OWN_ERROR;
}
