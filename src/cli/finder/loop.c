#include "cli/finder/loop.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/finder/doubts.h"
#include "cli/finder/judging.h"
#include "cli/finder/pace.h"
#include "cli/finder/progress.h"
#include "cli/finder/slots.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct loop {
    struct search *search;
    struct jobs jobs;
    struct warm warm;
    struct doubts doubts;
    struct slots slots;

    /* From the trials so far. */
    struct outlook outlook;
    struct order wanted;
    enum {
        WANTS_NOTHING,
        WANTS_PLANNED,
        WANTS_REFERENCE,  /* see judging_missing_reference */
        WANTS_COLD_CHECK, /* see warmth_unchecked */
    } wants;
};

void loop_save(const struct search *search)
{
    struct error error;
    if (store_save(&search->store, &search->cards, &search->history, &error))
        output_warn("%s; --resume will lack these trials", error.message);
}

static bool starts_warm(const struct loop *loop)
{
    return loop->warm.phase != WARM_CLOSED && !*loop->search->store.state.why_cold.message &&
           warmth_pays(loop->search);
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
    loop->wants = loop->wanted.batch ? WANTS_REFERENCE
                  : confirm_next(outlook->trials, outlook->confirm, &search->plan, &loop->wanted)
                      ? WANTS_PLANNED
                  : unchecked ? WANTS_COLD_CHECK
                              : WANTS_NOTHING;
    if (loop->wants == WANTS_COLD_CHECK)
        loop->wanted = unchecked->order;
    uint64_t left_ns = pace_left_ns(search, outlook, starts_warm(loop), loop->jobs.most);
    progress_expect(search->start_ns, left_ns ? awake_now_ns() + left_ns : 0);
}

static void go_cold(struct loop *loop, const char *why)
{
    warmth_give_up(loop->search, why);
    slots_drop_all(&loop->slots, "the search is starting again");
    loop->doubts.count = 0;
    plan(loop);
}

static bool matters(const struct loop *loop, const struct order *order)
{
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
        go_cold(loop, "the batch did not seem to reach warm trials");
    for (EACH_SLOT(slot, &loop->slots))
        if (*slot && !matters(loop, &(*slot)->attempt.record.order))
            slots_drop(*slot, "its result no longer matters");
}

/* The trial to start now, if there is one. */
static bool choose(const struct loop *loop, struct order *order)
{
    struct order running[FIND_MOST_JOBS];
    size_t count = 0;
    for (EACH_SLOT(slot, &loop->slots))
        if (*slot && !(*slot)->why_dropped)
            running[count++] = (*slot)->attempt.record.order;
    *order = loop->wanted;
    if (doubts_want_plain_run(&loop->doubts, order))
        return !loop->slots.pool.count;
    return !count || (loop->wants == WANTS_PLANNED && loop->jobs.most > 1 &&
                      foresee_beside(&loop->outlook, (struct orders){running, count}, order) &&
                      !doubts_want_plain_run(&loop->doubts, order));
}

static void fill(struct loop *loop)
{
    struct search *search = loop->search;
    struct order order;
    while (loop->wants && !search->failure_code && !interrupt_signal() && choose(loop, &order) &&
           jobs_have_room(search, &loop->jobs, loop->slots.pool.count)) {
        bool is_cold = order.confirming || loop->wants == WANTS_COLD_CHECK || !starts_warm(loop) ||
                       doubts_want_plain_run(&loop->doubts, &order);
        slots_start(&loop->slots, search, &loop->jobs, order, is_cold ? NULL : &loop->warm);
    }
    if (search->failure_code)
        slots_drop_all(&loop->slots, "the search cannot go on");
}

static bool left_its_card(struct loop *loop, const struct attempt *attempt)
{
    const char *used = observation_device(&attempt->record.seen);
    if (!attempt->card || !*used || strcmp(used, attempt->card->uuid) == 0)
        return false;
    jobs_give_up_cards(loop->search, &loop->jobs);
    slots_drop_all(&loop->slots, "it may not be on its own card");
    return true;
}

static void judge(struct loop *loop, struct slot *slot)
{
    struct search *search = loop->search;
    struct record *record = &slot->attempt.record;
    struct error text;
    judging_judge(search, record);
    if (slot->is_hung) {
        record->verdict = VERDICT_TIMEOUT;
        error_set(&record->why, "did nothing for %s",
                  duration_text(warmth_patience_ns(search)).text);
    }
    if (doubts_raise(&loop->doubts, record, slot->had_company, search->options.guard.sim, &text)) {
        progress_end(record);
        output_note("%s", text.message);
        return;
    }
    struct error difference;
    enum agreement agreement = warmth_agreement(&slot->comparison, record, &difference);
    record->took_less = agreement == TAKES_LESS;
    if (judging_went_astray(search, record))
        search->astray_log = runner_log_path(search, record);
    else
        history_add(&search->history, record);
    plan(loop);
    progress_end(record);
    judging_review(search);

    enum blame blame = doubts_settle(&loop->doubts, record, &text);
    if (blame == BLAME_COMPANY)
        jobs_go_alone(search, &loop->jobs, text.message);
    if (blame == BLAME_WARMTH || agreement == DISAGREES)
        go_cold(loop, blame == BLAME_WARMTH ? text.message : difference.message);
}

static void take_in(struct loop *loop, struct slot *slot)
{
    struct attempt *attempt = &slot->attempt;
    progress_clear();
    loop->jobs.trial_bytes = MAX(MAX(loop->jobs.trial_bytes, attempt->run.child.host_bytes), 1);
    if (!runner_finish(loop->search, attempt) || interrupt_signal())
        return;
    if (slot->why_dropped)
        progress_drop(&attempt->record, slot->why_dropped);
    else if (!left_its_card(loop, attempt))
        judge(loop, slot);
    replan(loop);
    loop_save(loop->search);
}

void loop_search(struct search *search, struct jobs jobs)
{
    struct loop *loop = xcalloc(1, sizeof *loop);
    loop->search = search;
    loop->jobs = jobs;
    warmth_begin(search, &loop->warm);
    replan(loop);
    for (fill(loop); loop->slots.pool.count;) {
        struct slot *over = slots_turn(&loop->slots, search, &loop->jobs);
        warm_poll(&loop->warm);
        if (!over)
            continue;
        take_in(loop, over);
        free(over);
        if (!loop->slots.pool.count && !starts_warm(loop))
            warm_close(&loop->warm);
        fill(loop);
    }
    warm_close(&loop->warm);
    /* An answer that was not confirmed is no answer. */
    if (loop->wants)
        search->plan = (struct plan){.state = PLAN_RUN, .batch = loop->wanted.batch};
    free(loop->doubts.items);
    free(loop->jobs.cards);
    free(loop);
}
