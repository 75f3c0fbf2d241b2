#include "cli/finder/review.h"

#include "cli/base/memory.h"
#include "cli/finder/allowance.h"
#include "cli/finder/judge.h"
#include "cli/finder/shortening.h"
#include "search/remedy.h"

#include <stdlib.h>

/* Each trial is a whole miniature once one has failed, and the headroom is wider than this. */
#define WITHIN_MILLIONTHS_OF_MINIATURES 30000

/* The last run of the same point before `end`, since the search was last resumed; or NULL. */
static const struct trial *run_before(const struct trial_log *log, const struct trial *end,
                                      const struct order *order, uint64_t session)
{
    const struct trial *last = NULL;
    for (EACH_TRIAL(trial, log))
        if (trial < end && trial->session == session && confirm_is_same_point(&trial->order, order))
            last = trial;
    return last;
}

/* Other trials may have taken the processors that it needed to get further, even if it passed. */
static enum verdict outcome_of(const struct trial *trial)
{
    bool was_slowed = trial->seen.timed_out && trial->verdict != VERDICT_OOM;
    return was_slowed ? VERDICT_TIMEOUT : trial->verdict;
}

/* Or they may have had its port. An error that the program has also made alone is its own. */
static bool may_blame_company(const struct trial_log *log, const struct trial *trial)
{
    enum verdict outcome = trial ? outcome_of(trial) : VERDICT_FITS;
    if (verdict_passed(outcome) || outcome == VERDICT_OOM || outcome == VERDICT_UNSUPPORTED)
        return false;
    uint64_t error_id = trial_sample(trial).error_id;
    for (EACH_TRIAL(other, log))
        if (other < trial && !other->had_company && error_id &&
            trial_sample(other).error_id == error_id)
            return false;
    return trial->had_company;
}

bool review_wants_alone(const struct evidence *evidence, const struct order *order)
{
    const struct trial_log *log = evidence->log;
    return may_blame_company(
        log, run_before(log, log->trials + log->count, order, evidence->terms->session));
}

/* A driver may not start in a fork. One warm trial that has allocated shows that this one does. */
static bool may_blame_fork(const struct evidence *evidence, const struct trial *trial)
{
    bool has_run_cold = false;
    for (EACH_TRIAL(other, evidence)) {
        if (other->seen.allocations && other->is_warm)
            return false;
        has_run_cold |= other->seen.allocations > 0;
    }
    return has_run_cold && trial->is_warm && !trial->seen.allocations && !trial->seen.refusals;
}

static bool must_run_again(struct evidence *evidence, const struct trial *trial)
{
    const struct trial *before = run_before(evidence->log, trial, &trial->order, trial->session);
    const char *neighbour = trial->seen.refusal.neighbour;
    struct phrase name = options_name(evidence->options, trial->order.batch);
    bool simulated = evidence->options->guard.sim;
    /* A second time, it counts, and is a risk. */
    if (trial_was_disturbed(trial, simulated) &&
        !(before && trial_was_disturbed(before, simulated)))
        return error_set(&evidence->why_set_aside, "%s; trying %s once more",
                         *neighbour ? neighbour : "the driver refused memory below the limit",
                         name.text);
    if (!trial->seen.allocations && (evidence->starts_cold = may_blame_fork(evidence, trial)))
        return error_set(&evidence->why_set_aside, "that counts only if %s does the same cold",
                         name.text);
    if (may_blame_company(evidence->log, trial))
        return error_set(&evidence->why_set_aside, "that counts only if %s does the same alone",
                         name.text);
    if (may_blame_company(evidence->log, before) && outcome_of(before) != outcome_of(trial))
        error_set(&evidence->clash, "%s gave '%s' beside others and '%s' alone", name.text,
                  verdict_name(outcome_of(before)), verdict_name(trial->verdict));
    enum change change = shortening_to_blame(evidence, trial);
    if (change == CHANGE_COUNT)
        return false;
    evidence->given_up_for[change] = evidence->given_up_for[change] ?: trial;
    return error_set(&evidence->why_set_aside, "running %s again, %s", name.text,
                     shortening_without(change));
}

/* A release that did not save the timeout may have had any. */
static bool has_more_time(const struct find_options *options, const struct trial *trial)
{
    return trial->seen.timed_out && trial->verdict != VERDICT_OOM &&
           options->timeout_ns > trial->timeout_ns &&
           (trial->timeout_ns || trial->verdict == VERDICT_TIMEOUT);
}

/* Whether what has changed since a saved trial ran, or may have, could change its outcome. */
static bool is_outdated(const struct terms *terms, const struct trial *trial)
{
    const struct find_options *options = &terms->options;
    uint64_t batch = trial->order.batch;
    bool is_allowed = sizes_allow(&options->allowed, batch) && batch <= (options->prefer ?: batch);
    return trial->revision != terms->revision || (options->searched && !is_allowed) ||
           has_more_time(options, trial) || trial_was_disturbed(trial, options->guard.sim) ||
           (trial->is_warm && options->start == START_COLD) ||
           (trial->order.is_on_larger_card && !verdict_passed(trial->verdict));
}

/* It was stopped as a program that does not train, which another trial shows to be false. */
static bool has_missed_training(const struct evidence *evidence, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    if (evidence->options->expect != EXPECT_AUTO || !verdict_passed(trial->verdict) ||
        !observation_sees_passes(&seen->torch) || seen->torch.backward_passes ||
        seen->torch.updates || seen->exited || seen->timed_out)
        return false;
    for (EACH_TRIAL(other, evidence->log))
        if (other->seen.torch.backward_passes && other->revision == trial->revision)
            return true;
    return false;
}

static void make_samples(struct evidence *evidence)
{
    struct sample *items = (struct sample *)evidence->samples.items;
    evidence->samples.count = 0;
    for (EACH_TRIAL(trial, evidence)) {
        struct sample sample = trial_sample(trial);
        sample.index = (size_t)(trial - evidence->trials);
        allowance_fill(evidence, trial, &sample);
        if (!sizes_allow(&evidence->options->allowed, sample.batch))
            continue;
        items[evidence->samples.count] = confirm_worse_way(evidence->samples, sample);
        evidence->samples.count++;
    }
}

static uint32_t within_millionths(const struct evidence *evidence)
{
    const struct find_options *options = evidence->options;
    if (options_want_edge(options) || options->has_within)
        return options->within.millionths;
    for (EACH_TRIAL(trial, evidence)) {
        const struct miniature_seen *miniature = &trial->seen.miniature;
        bool has_failed_late = miniature->changed[CHANGE_EPOCHS] && trial->verdict == VERDICT_OOM &&
                               samples_trusted_from(evidence->samples);
        /* With samples of varying size, the draw shapes the cache, and so the last few sizes. */
        if (has_failed_late || miniature->has_met_largest)
            return WITHIN_MILLIONTHS_OF_MINIATURES;
    }
    /* A generation runs out only at its end, and the answer will lie far below this edge. */
    for (EACH_SAMPLE(sample, evidence->samples))
        if (sample->has_steady_retries && sample->harmless_bytes)
            return REMEDY_WITHIN_MILLIONTHS;
    return options->within.millionths;
}

static void conclude(struct evidence *evidence)
{
    const struct find_options *options = evidence->options;
    for (size_t i = 0; i < evidence->count; i++)
        judge_again(evidence, &evidence->trials[i]);
    make_samples(evidence);
    evidence->rules = (struct plan_options){
        .allowed = &options->allowed,
        .goal = options->goal,
        .limit_bytes = evidence_card(evidence)->trial_bytes,
        .prefer = options->prefer,
        .within_millionths = within_millionths(evidence),
        .wants_edge = options_want_edge(options),
        .patience = (unsigned)options->patience,
        .is_curved = !options_search_batch(options),
        .seed = evidence->terms->seed,
        .confirm = judge_confirm_options(evidence),
    };
    evidence->plan = plan_next(&evidence->rules, evidence->samples);
}

/* Whoever resumes a search that ended in an error has mended its cause. */
static void resume(struct evidence *evidence)
{
    conclude(evidence);
    size_t kept = plan_samples_to_keep(&evidence->rules, evidence->samples);
    if (kept < evidence->samples.count)
        evidence->count = evidence->samples.items[kept].index;
    evidence->why_set_aside = evidence->clash = (struct error){0};
}

static void take(struct evidence *evidence, const struct trial *trial)
{
    *evidence->why_set_aside.message = '\0';
    /* One that saw every card may have used several. */
    if (trial->has_own_card != evidence->terms->has_own_cards || must_run_again(evidence, trial))
        return;
    make_samples(evidence);
    if (trial->order.is_on_larger_card)
        evidence->need = trial;
    else if (judge_stalled_on_guesses(evidence, trial))
        evidence->stalled = trial;
    else
        evidence->trials[evidence->count++] = *trial;
}

struct evidence review(const struct terms *terms, const struct trial_log *log)
{
    struct evidence evidence = {terms,
                                &terms->options,
                                &terms->cards,
                                log,
                                .trials = xcalloc(log->count, sizeof(struct trial)),
                                .samples.items = xcalloc(log->count, sizeof(struct sample))};
    uint64_t first_session = 0; /* that counts from here on */
    for (EACH_TRIAL(trial, log)) {
        bool is_saved = trial->session < terms->session;
        /* The trials after this one took its word that the program does not train. */
        if (is_saved && has_more_time(&terms->options, trial) && verdict_passed(trial->verdict) &&
            trial->seen.torch.is_seen && !trial->seen.torch.updates)
            first_session = trial->session + 1;
        if (trial->session >= first_session && !(is_saved && is_outdated(terms, trial)) &&
            !has_missed_training(&evidence, trial))
            take(&evidence, trial);
        if (is_saved &&
            (trial + 1 == log->trials + log->count || trial[1].session > trial->session))
            resume(&evidence);
    }
    conclude(&evidence);
    return evidence;
}

void review_free(struct evidence *evidence)
{
    free(evidence->trials);
    free((void *)evidence->samples.items);
}
