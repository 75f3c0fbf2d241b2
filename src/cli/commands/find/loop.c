#include "cli/commands/find/loop.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/find/doubts.h"
#include "cli/commands/find/judging.h"
#include "cli/commands/find/pace.h"
#include "cli/commands/find/progress.h"
#include "cli/commands/find/runner.h"
#include "cli/commands/find/warmth.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define HOST_LOOK_NS (200 * MS_NS)

/* One of the jobs, while it runs a trial. */
struct slot {
    struct attempt attempt;
    struct comparison comparison;
    bool had_company, is_hung;
    const char *why_dropped; /* or NULL while its outcome is wanted */
    uint64_t activity, active_ns;
};

struct loop {
    struct search *search;
    struct jobs jobs;
    struct warm warm;
    struct doubts doubts;
    struct pool pool;
    struct slot *slots[FIND_MOST_JOBS];
    uint64_t looked_ns;

    /* From the trials so far. */
    struct outlook outlook;
    bool wants_more;
    bool is_check; /* it is not the planner that wants it */
    bool must_be_cold;
    struct order wanted;
};

#define EACH_SLOT(name, loop)              \
    struct slot **name = (loop)->slots;    \
    name < (loop)->slots + FIND_MOST_JOBS; \
    name++

void loop_save(const struct search *search)
{
    struct error error;
    if (store_save(&search->store, &search->cards, &search->history, &error))
        output_warn("%s; --resume will lack these trials", error.message);
}

static void drop(struct slot *slot, const char *why)
{
    if (slot && !slot->why_dropped) {
        slot->why_dropped = why;
        slot->attempt.run.must_stop = true;
    }
}

static void drop_all(struct loop *loop, const char *why)
{
    for (EACH_SLOT(slot, loop))
        drop(*slot, why);
}

static void go_cold(struct loop *loop, const struct error *why)
{
    warmth_give_up(loop->search, why);
    drop_all(loop, "the search is starting again");
    loop->doubts.count = 0;
}

static void plan(struct loop *loop)
{
    struct search *search = loop->search;
    struct outlook *outlook = &loop->outlook;
    *outlook = (struct outlook){search_plan_options(search), judging_confirm_options(search),
                                history_trials(&search->history)};
    search->plan = plan_next(&outlook->options, outlook->trials);
    loop->wanted =
        (struct order){judging_missing_reference(search), .steps = search->options.steps};
    loop->is_check = loop->wanted.batch;
    loop->wants_more = loop->is_check || confirm_next(outlook->trials, outlook->confirm,
                                                      &search->plan, &loop->wanted);
    const struct record *unchecked = loop->wants_more ? NULL : warmth_unchecked(search);
    loop->must_be_cold = unchecked;
    if (unchecked) {
        loop->wanted = unchecked->order;
        loop->wants_more = loop->is_check = true;
    }
}

static bool matters(const struct loop *loop, const struct order *order)
{
    return loop->is_check ? order->batch == loop->wanted.batch
                          : foresee_matters(&loop->outlook, order);
}

static bool starts_warm(const struct loop *loop)
{
    return loop->warm.phase != WARM_CLOSED && !*loop->search->store.state.why_cold.message &&
           warmth_pays(loop->search);
}

static void estimate(const struct loop *loop)
{
    const struct search *search = loop->search;
    uint64_t left_ns = pace_left_ns(search, &loop->outlook, starts_warm(loop), loop->jobs.most);
    progress_expect(search->start_ns, left_ns ? awake_now_ns() + left_ns : 0);
}

/* After any change to the trials. */
static void replan(struct loop *loop)
{
    struct search *search = loop->search;
    plan(loop);
    /* Such a size may be far too large to be run cold. */
    if (loop->must_be_cold && verdict_passed(search_deciding_record(search)->verdict)) {
        struct error why;
        error_set(&why, "the batch did not seem to reach warm trials");
        go_cold(loop, &why);
        plan(loop);
    }
    for (EACH_SLOT(slot, loop))
        if (*slot && !matters(loop, &(*slot)->attempt.record.order))
            drop(*slot, "its result no longer matters");
    estimate(loop);
}

static void start(struct loop *loop, struct order order)
{
    struct search *search = loop->search;
    size_t index = 0;
    while (loop->slots[index])
        index++;
    struct slot *slot = xcalloc(1, sizeof *slot);
    struct attempt *attempt = &slot->attempt;
    if (loop->jobs.cards) {
        attempt->card = loop->jobs.cards[index].card;
        attempt->visible = loop->jobs.cards[index].visible;
    }
    bool is_cold = order.confirming || loop->must_be_cold || !starts_warm(loop) ||
                   doubts_want_plain_run(doubts_about(&loop->doubts, order));
    attempt->record.order = order;
    for (EACH_SLOT(other, loop))
        attempt->record.is_extra |=
            *other && !(*other)->why_dropped && !(*other)->attempt.record.is_extra;
    attempt->run.warm = is_cold ? NULL : &loop->warm;
    attempt->run.is_weighed = loop->jobs.most > 1;
    attempt->run.owner = &loop->slots[index];
    if (!runner_start(search, attempt, &loop->pool)) {
        free(slot);
        return;
    }
    if (!attempt->record.is_warm)
        slot->comparison = warmth_compare_with(search, &order);
    loop->slots[index] = slot;
    for (EACH_SLOT(other, loop))
        if (*other)
            (*other)->had_company |= loop->pool.count > 1;
}

/* The trial to start now, if there is one. */
static bool choose(const struct loop *loop, struct order *order)
{
    struct order running[FIND_MOST_JOBS];
    size_t count = 0;
    for (size_t i = 0; i < FIND_MOST_JOBS; i++)
        if (loop->slots[i] && !loop->slots[i]->why_dropped)
            running[count++] = loop->slots[i]->attempt.record.order;
    *order = loop->wanted;
    if (doubts_want_plain_run(doubts_about(&loop->doubts, *order)))
        return !loop->pool.count;
    return !count || (!loop->is_check &&
                      foresee_beside(&loop->outlook, (struct orders){running, count}, order) &&
                      !doubts_want_plain_run(doubts_about(&loop->doubts, *order)));
}

static void fill(struct loop *loop)
{
    struct search *search = loop->search;
    struct order order;
    while (loop->wants_more && !search->failure_code && !interrupt_signal() &&
           choose(loop, &order) && jobs_have_room(search, &loop->jobs, loop->pool.count))
        start(loop, order);
    if (search->failure_code)
        drop_all(loop, "the search cannot go on");
}

static void follow(struct loop *loop, struct slot *slot)
{
    struct attempt *attempt = &slot->attempt;
    const struct observation *seen = &attempt->run.seen;
    runner_follow(attempt);
    warmth_follow(&slot->comparison, seen);
    uint64_t activity = seen->activity + seen->allocations + attempt->run.transcript.total_bytes;
    if (activity != slot->activity)
        slot->active_ns = attempt->record.elapsed_ns;
    slot->activity = activity;
    if (attempt->record.is_warm && attempt->run.phase == RUN_GOING && !seen->refusals &&
        attempt->record.elapsed_ns - slot->active_ns > warmth_patience_ns(loop->search))
        slot->is_hung = attempt->run.must_stop = true;
}

static void follow_all(struct loop *loop)
{
    struct slot *oldest = NULL, *newest = NULL;
    size_t count = 0;
    for (EACH_SLOT(each, loop)) {
        struct slot *slot = *each;
        if (slot)
            follow(loop, slot);
        if (!slot || slot->why_dropped)
            continue;
        uint64_t start_ns = slot->attempt.run.deadline.start_ns;
        oldest = oldest && oldest->attempt.run.deadline.start_ns <= start_ns ? oldest : slot;
        newest = newest && newest->attempt.run.deadline.start_ns > start_ns ? newest : slot;
        count++;
    }
    if (oldest)
        progress_show(&oldest->attempt.record, &oldest->attempt.run, count - 1);
    if (count < 2 || awake_now_ns() - loop->looked_ns < HOST_LOOK_NS)
        return;
    loop->looked_ns = awake_now_ns();
    if (jobs_are_crowded(&loop->jobs))
        drop(newest, "the host is short of memory");
}

static bool left_its_card(struct loop *loop, const struct attempt *attempt)
{
    const char *used = observation_device(&attempt->record.seen);
    if (!attempt->card || !*used || strcmp(used, attempt->card->uuid) == 0)
        return false;
    jobs_go_alone(loop->search, &loop->jobs, "the program chooses its card for itself");
    drop_all(loop, "it may not be on its own card");
    free(loop->jobs.cards);
    loop->jobs.cards = NULL;
    loop->search->store.state.has_own_cards = false;
    return true;
}

/* Whether the size must be run again before anything is believed of it. */
static bool raises_doubt(struct loop *loop, const struct slot *slot)
{
    const struct record *record = &slot->attempt.record;
    struct doubt doubt = doubts_about(&loop->doubts, record->order);
    const char *neighbour = record->seen.refusal.neighbour;
    if (!doubt.was_disturbed && history_was_disturbed(record, loop->search->options.guard.sim)) {
        doubt.was_disturbed = true;
        progress_end(record);
        output_note("%s; trying batch %" PRIu64 " once more",
                    *neighbour ? neighbour : "the driver refused memory below the limit",
                    doubt.order.batch);
    } else if ((record->is_warm || slot->had_company) && doubts_is_odd(record, slot->had_company)) {
        doubt.was_warm = record->is_warm;
        doubt.had_company = slot->had_company;
        doubt.outcome = doubts_outcome(record, slot->had_company);
        progress_end(record);
    } else {
        return false;
    }
    doubts_set(&loop->doubts, doubt);
    return true;
}

/* Of two things that may be to blame, company goes first. If it was innocent, the doubt returns. */
static void settle_doubt(struct loop *loop, const struct record *record)
{
    struct doubt doubt = doubts_about(&loop->doubts, record->order);
    doubts_set(&loop->doubts, (struct doubt){.order = doubt.order});
    const char *outcome = doubts_outcome(record, doubt.had_company);
    if (!doubts_want_plain_run(doubt) || strcmp(outcome, doubt.outcome) == 0)
        return;
    struct error why;
    error_set(&why, "batch %" PRIu64 " gave '%s' %s and '%s' %s", doubt.order.batch, doubt.outcome,
              doubt.had_company ? "beside others" : "warm", outcome,
              doubt.had_company ? "alone" : "cold");
    if (doubt.had_company)
        jobs_go_alone(loop->search, &loop->jobs, "%s", why.message);
    else
        go_cold(loop, &why);
}

static void judge(struct loop *loop, struct slot *slot)
{
    struct search *search = loop->search;
    struct record *record = &slot->attempt.record;
    judging_judge(search, record);
    if (slot->is_hung) {
        record->verdict = VERDICT_TIMEOUT;
        error_set(&record->why, "did nothing for %s",
                  duration_text(warmth_patience_ns(search)).text);
    }
    if (raises_doubt(loop, slot))
        return;
    if (judging_went_astray(search, record)) {
        search->astray_log = runner_log_path(search, record);
    } else {
        history_add(&search->history, record);
        plan(loop);
    }
    estimate(loop);
    progress_end(record);
    judging_review(search);
    settle_doubt(loop, record);
    struct error how;
    if (!*search->store.state.why_cold.message &&
        warmth_disagrees(search, &slot->comparison, record, &how))
        go_cold(loop, &how);
}

static void take_in(struct loop *loop, struct slot **place)
{
    struct slot *slot = *place;
    struct attempt *attempt = &slot->attempt;
    *place = NULL;
    progress_clear();
    loop->jobs.trial_bytes = MAX(MAX(loop->jobs.trial_bytes, attempt->run.child.host_bytes), 1);
    if (runner_finish(loop->search, attempt) && !interrupt_signal()) {
        if (slot->why_dropped)
            progress_drop(&attempt->record, slot->why_dropped);
        else if (!left_its_card(loop, attempt))
            judge(loop, slot);
        replan(loop);
        loop_save(loop->search);
    }
    free(slot);
}

void loop_search(struct search *search, struct jobs jobs)
{
    struct loop *loop = xcalloc(1, sizeof *loop);
    loop->search = search;
    loop->jobs = jobs;
    warmth_begin(search, &loop->warm);
    replan(loop);
    for (fill(loop); loop->pool.count;) {
        struct trial_run *over = pool_turn(&loop->pool);
        warm_poll(&loop->warm);
        follow_all(loop);
        if (!over)
            continue;
        take_in(loop, over->owner);
        if (!loop->pool.count && !starts_warm(loop))
            warm_close(&loop->warm);
        fill(loop);
    }
    warm_close(&loop->warm);
    /* An answer that was not confirmed is no answer. */
    if (loop->wants_more)
        search->plan = (struct plan){.state = PLAN_RUN, .batch = loop->wanted.batch};
    free(loop->doubts.items);
    free(loop->jobs.cards);
    free(loop);
}
