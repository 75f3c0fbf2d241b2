#include "cli/finder/loop.h"

#include "cli/finder/judging.h"
#include "cli/finder/need.h"
#include "cli/finder/pace.h"
#include "cli/finder/progress.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool starts_warm(const struct loop *loop)
{
    return loop->rig->warm.phase != WARM_CLOSED && !loop->rig->is_cold &&
           !*loop->search->store.state.why_cold.message;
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
    const struct record *unchecked = warmth_unchecked(search);
    loop->wants = loop->step_down.batch ? WANTS_STEP_DOWN
                  : loop->wanted.batch  ? WANTS_REFERENCE
                  : confirm_next(outlook->trials, outlook->confirm, &search->plan, &loop->wanted)
                      ? WANTS_PLANNED
                  : unchecked                         ? WANTS_COLD_CHECK
                  : need_order(search, &loop->wanted) ? WANTS_NEED
                                                      : WANTS_NOTHING;
    if (loop->wants == WANTS_COLD_CHECK)
        loop->wanted = unchecked->order;
    if (loop->wants == WANTS_STEP_DOWN)
        loop->wanted = loop->step_down;
    loop->rig->is_cold |= !warmth_pays(search);
    progress_expect(pace_left_ns(search, outlook, starts_warm(loop), loop->rig->jobs.most));
}

static void begin_again(struct loop *loop)
{
    slots_drop_all(&loop->rig->slots, loop->search, "the search is starting again");
    loop->doubts.count = 0;
    loop->step_down.batch = 0;
    plan(loop);
}

static void go_cold(struct loop *loop, const char *why)
{
    warmth_give_up(loop->search, why);
    begin_again(loop);
}

static bool matters(const struct loop *loop, const struct attempt *attempt)
{
    const struct order *order = &attempt->record.order;
    if (attempt->is_on_larger_card != (loop->wants == WANTS_NEED))
        return false;
    if (loop->wants == WANTS_STEP_DOWN && !order->confirming)
        return false;
    return loop->wants == WANTS_PLANNED ? foresee_matters(&loop->outlook, order)
                                        : loop->wants && order->batch == loop->wanted.batch;
}

/* After any change to the trials. */
static void replan(struct loop *loop)
{
    plan(loop);
    /* A size that passed with no more memory than a small one may be far too large to run cold. */
    if (loop->wants == WANTS_COLD_CHECK &&
        verdict_passed(search_deciding_record(loop->search)->verdict))
        go_cold(loop, "the size did not seem to reach warm trials");
    for (EACH_SLOT(slot, &loop->rig->slots))
        if (*slot && (*slot)->search == loop->search && !matters(loop, &(*slot)->attempt))
            slots_drop(*slot, "its result no longer matters");
}

static bool goes_on(const struct loop *loop)
{
    return loop->wants && !loop->search->failure_code && !interrupt_signal();
}

bool loop_wants_quiet(const struct loop *loop)
{
    return goes_on(loop) && doubts_want_plain_run(&loop->doubts, &loop->wanted);
}

/* The trial to start now, if there is one. */
static bool choose(const struct loop *loop, bool guesses, struct order *order)
{
    const struct slots *slots = &loop->rig->slots;
    struct order running[FIND_MOST_JOBS];
    size_t count = 0;
    for (EACH_SLOT(slot, slots))
        if (*slot && (*slot)->search == loop->search && !(*slot)->why_dropped)
            running[count++] = (*slot)->attempt.record.order;
    *order = loop->wanted;
    if (loop_wants_quiet(loop))
        return !slots->pool.count;
    return !count || (guesses && loop->wants == WANTS_PLANNED && loop->rig->jobs.most > 1 &&
                      foresee_beside(&loop->outlook, (struct orders){running, count}, order) &&
                      !doubts_want_plain_run(&loop->doubts, order));
}

void loop_fill(struct loop *loop, bool guesses)
{
    struct search *search = loop->search;
    struct rig *rig = loop->rig;
    struct order order;
    while (goes_on(loop) && choose(loop, guesses, &order) &&
           jobs_have_room(search, &rig->jobs, rig->slots.pool.count)) {
        bool is_cold = order.confirming || loop->wants == WANTS_COLD_CHECK || !starts_warm(loop) ||
                       doubts_want_plain_run(&loop->doubts, &order);
        enum slot_start how = loop->wants == WANTS_NEED ? SLOT_ON_LARGER_CARD
                              : is_cold                 ? SLOT_COLD
                                                        : SLOT_WARM;
        slots_start(&rig->slots, search, &rig->jobs, order, how, &rig->warm);
    }
    if (search->failure_code)
        slots_drop_all(&rig->slots, search, "the search cannot go on");
}

static bool left_its_card(struct loop *loop, const struct attempt *attempt)
{
    const char *used = observation_device(&attempt->record.seen);
    if (!attempt->card || !*used || strcmp(used, attempt->card->uuid) == 0)
        return false;
    jobs_give_up_cards(loop->search, &loop->rig->jobs);
    slots_drop_all(&loop->rig->slots, NULL, "it may not be on its own card");
    return true;
}

static void keep(struct loop *loop, struct slot *slot)
{
    struct search *search = loop->search;
    const struct record *record = &slot->attempt.record;
    if (slot->attempt.is_on_larger_card)
        need_keep(search, record, slot->attempt.follower);
    else if (judging_went_astray(search, record))
        search->astray_log = search_log_path(search, record);
    else
        history_add(&search->history, record);
    plan(loop);
    progress_end(search, &slot->attempt);
    judging_review(search);
}

static void forget_neighbour(struct loop *loop)
{
    struct search *search = loop->search;
    search_note(search,
                "that did less work than the row that it started from, so the search starts "
                "again from a small size");
    search->neighbour = NULL;
    search->store.state.near = 0;
    search->history.count = 0;
    begin_again(loop);
}

/* The cold run takes its twin's place. With no warm one to vouch for it, a warm failure above it
 * is then run cold too. */
static void allow_for_chance(struct loop *loop, struct record *record, const char *difference)
{
    struct search *search = loop->search;
    loop->has_allowed_for_chance = true;
    search_note(search, "%s, as PyTorch's cache can by chance; the cold run counts", difference);
    history_forget_warm_at(&search->history, record->order.batch);
    if (verdict_passed(record->verdict) || !record->order.confirming)
        return;
    /* The next size down is all but sure to be the answer, so it goes straight to its confirmation.
     */
    const struct batch_set *allowed = &search->options.allowed;
    uint64_t rank = batch_rank(allowed, record->order.batch);
    loop->step_down = record->order;
    loop->step_down.batch = rank > 1 ? batch_at(allowed, rank - 1) : 0;
    /* It failed at once, so the search has no need to go on with long trials. */
    record->order.confirming = false;
}

static void judge(struct loop *loop, struct slot *slot)
{
    struct search *search = loop->search;
    struct record *record = &slot->attempt.record;
    struct error text;
    judging_judge(search, record);
    if (slot->is_hung) {
        record->verdict = VERDICT_TIMEOUT;
        error_set(&record->why, "did nothing for %s", duration_text(slot->patience_ns).text);
    }
    if (doubts_raise(&loop->doubts, search, record, slot->had_company, &text)) {
        progress_end(search, &slot->attempt);
        search_note(search, "%s", text.message);
        return;
    }
    if (!slot->attempt.is_on_larger_card && judging_started_too_high(search, record)) {
        progress_end(search, &slot->attempt);
        forget_neighbour(loop);
        return;
    }
    struct error difference;
    enum agreement agreement = warmth_agreement(search, &slot->comparison, record, &difference);
    record->took_less = agreement == TAKES_LESS;
    if (record->order.batch == loop->step_down.batch) {
        loop->step_down.batch = 0;
        if (!verdict_passed(record->verdict)) {
            error_set(&difference, "%s failed cold too, below a size that passed warm",
                      search_name(search, record->order.batch).text);
            agreement = DISAGREES;
        }
    }
    if (agreement == DIFFERS_IN_CACHE && loop->has_allowed_for_chance)
        agreement = DISAGREES;
    if (agreement == DIFFERS_IN_CACHE)
        allow_for_chance(loop, record, difference.message);
    keep(loop, slot);

    enum blame blame = doubts_settle(&loop->doubts, search, record, &text);
    if (blame == BLAME_COMPANY)
        jobs_go_alone(search, &loop->rig->jobs, text.message);
    if (blame == BLAME_WARMTH || agreement == DISAGREES)
        go_cold(loop, blame == BLAME_WARMTH ? text.message : difference.message);
}

void loop_take_in(struct loop *loop, struct slot *slot)
{
    struct attempt *attempt = &slot->attempt;
    struct jobs *jobs = &loop->rig->jobs;
    progress_clear();
    jobs->trial_bytes = MAX(MAX(jobs->trial_bytes, attempt->run.child.host_bytes), 1);
    if (!runner_finish(loop->search, attempt) || interrupt_signal())
        return;
    if (slot->why_dropped)
        progress_drop(loop->search, attempt, slot->why_dropped);
    else if (!left_its_card(loop, attempt))
        judge(loop, slot);
    replan(loop);
    search_save(loop->search);
}

void loop_open(struct loop *loop, struct search *search, struct rig *rig)
{
    *loop = (struct loop){.search = search, .rig = rig};
    replan(loop);
}

bool loop_is_over(const struct loop *loop)
{
    return !goes_on(loop) && !slots_count(&loop->rig->slots, loop->search);
}

void loop_close(struct loop *loop)
{
    /* An answer that was not confirmed is no answer. */
    if (loop->wants)
        loop->search->plan = (struct plan){.state = PLAN_RUN, .batch = loop->wanted.batch};
    free(loop->doubts.items);
}
