#include "cli/finder/scheduler.h"

#include "cli/base/fingerprint.h"
#include "cli/base/memory.h"
#include "cli/finder/jobs.h"
#include "cli/finder/judge.h"
#include "cli/finder/next.h"
#include "cli/finder/progress.h"
#include "cli/finder/review.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>
#include <string.h>

/* A guess that is less likely than this to be wanted would only slow the others down. */
#define LEAST_CHANCE 0.3
#define LEAST_CHANCE_WITH_JOBS 0.02
#define NO_GUESSES 1

struct scheduler {
    const struct queue *queue;
    size_t begun;
    struct search *searches[FIND_MOST_JOBS]; /* those that are open, oldest first */
    size_t count;
    struct jobs jobs;
    struct warm *warm;
    struct pool pool;
};

#define EACH_SEARCH(name, scheduler)                   \
    struct search **name = (scheduler)->searches;      \
    name < (scheduler)->searches + (scheduler)->count; \
    name++

/* Oldest first. */
static struct running *running_at(const struct scheduler *scheduler, size_t index)
{
    return scheduler->pool.runs[index]->owner;
}

static bool goes_on(const struct search *search, struct order *order)
{
    return !search->result.code && !interrupt_signal() && next_order(&search->evidence, order);
}

static void drop(struct running *running, const char *why)
{
    running->why_dropped = running->why_dropped ?: why;
    running->run.must_stop = true;
}

static void drop_what_no_longer_matters(struct scheduler *scheduler, const struct search *search)
{
    for (size_t i = 0; i < scheduler->pool.count; i++) {
        struct running *running = running_at(scheduler, i);
        if (running->trial.has_own_card && !scheduler->jobs.has_cards)
            drop(running, "it may not be on its own card");
        else if (running->search == search && search->result.code)
            drop(running, "the search cannot go on");
        else if (running->search == search &&
                 !next_matters(&search->evidence, &running->trial.order))
            drop(running, "its result no longer matters");
    }
}

static void start(struct scheduler *scheduler, struct search *search, struct order order)
{
    struct running *running = xcalloc(1, sizeof *running);
    *running = (struct running){search, jobs_take_card(&scheduler->jobs), .trial.order = order};
    running->run.warm = search->evidence.starts_cold ? NULL : scheduler->warm;
    running->run.is_weighed = scheduler->jobs.most > 1;
    if (!runner_start(running, &scheduler->pool)) {
        jobs_release(&scheduler->jobs, running->card, &running->run);
        free(running);
        drop_what_no_longer_matters(scheduler, search);
    }
    for (size_t i = 0; i < scheduler->pool.count; i++)
        running_at(scheduler, i)->trial.had_company |= scheduler->pool.count > 1;
}

static void fill(struct scheduler *scheduler, struct search *search, double least_chance)
{
    for (struct order order, orders[FIND_MOST_JOBS]; goes_on(search, &order);) {
        struct orders running = {orders, 0};
        for (size_t i = 0; i < scheduler->pool.count; i++)
            if (running_at(scheduler, i)->search == search &&
                !running_at(scheduler, i)->why_dropped)
                orders[running.count++] = running_at(scheduler, i)->trial.order;
        if (!next_beside(&search->evidence, running, least_chance, &order) ||
            !jobs_have_room(&scheduler->jobs, search, scheduler->pool.count))
            return;
        start(scheduler, search, order);
    }
}

/* Starts what each search waits for. False while one needs the machine to itself. */
static bool fill_all(struct scheduler *scheduler, double least_chance)
{
    struct order order;
    for (EACH_SEARCH(search, scheduler)) {
        if (goes_on(*search, &order) && review_wants_alone(&(*search)->evidence, &order)) {
            if (!scheduler->pool.count)
                start(scheduler, *search, order);
            return false;
        }
    }
    for (EACH_SEARCH(search, scheduler))
        fill(scheduler, *search, least_chance);
    return true;
}

static void close_search(const struct queue *queue, struct search *search)
{
    search_close(search);
    if (queue->closed)
        queue->closed(queue->context, search);
}

/* The first search settles the jobs and the warm parents for all. */
static void begin_next(struct scheduler *scheduler)
{
    const struct queue *queue = scheduler->queue;
    struct search *search = queue->searches[scheduler->begun++];
    bool is_first = !scheduler->jobs.most;
    progress_clear();
    if (queue->open && !queue->open(queue->context, search)) {
        close_search(queue, search);
        return;
    }
    jobs_admit(&scheduler->jobs, search);
    progress_announce(search, &scheduler->jobs, is_first ? queue->folder : NULL);
    if (is_first)
        scheduler->warm = runner_open_warm(search, queue->folder);
    if (!search->log.count)
        search_save(search);
    scheduler->searches[scheduler->count++] = search;
}

/* Returns whether there was one. */
static bool close_one_that_is_over(struct scheduler *scheduler)
{
    for (EACH_SEARCH(search, scheduler)) {
        bool is_over = !goes_on(*search, &(struct order){0});
        for (size_t i = 0; i < scheduler->pool.count; i++)
            is_over &= running_at(scheduler, i)->search != *search;
        if (is_over) {
            close_search(scheduler->queue, *search);
            size_t after = (size_t)(scheduler->searches + --scheduler->count - search);
            memmove(search, search + 1, after * sizeof(void *));
            return true;
        }
    }
    return false;
}

static void take_in(struct scheduler *scheduler, struct running *running)
{
    struct search *search = running->search;
    struct jobs *jobs = &scheduler->jobs;
    if (runner_resume(running, &scheduler->pool))
        return;
    progress_clear();
    bool is_whole = runner_finish(running) && !interrupt_signal();
    if (!jobs_release(jobs, running->card, &running->run) && jobs->has_cards) {
        jobs->has_cards = false;
        jobs_hold(jobs, search, 1, "the program chooses its card for itself");
        for (EACH_SEARCH(each, scheduler))
            jobs_admit(jobs, *each);
    }
    if (is_whole && !running->why_dropped) {
        judge(&search->evidence, &running->trial);
        log_append(&search->log, &running->trial);
        search_review(search);
        search_save(search);
    }
    if (is_whole)
        progress_end(running);
    if (*search->evidence.clash.message && jobs->most > 1)
        jobs_hold(jobs, search, 1, search->evidence.clash.message);
    drop_what_no_longer_matters(scheduler, search);
    free(running);
}

static void await_a_trial(struct scheduler *scheduler)
{
    struct trial_run *over = NULL;
    while (scheduler->pool.count && !(over = pool_turn(&scheduler->pool))) {
        size_t count = scheduler->pool.count;
        for (size_t i = 0; i < count; i++)
            runner_follow(running_at(scheduler, i));
        progress_show(running_at(scheduler, 0), count - 1);
        if (count > 1 && jobs_are_crowded(&scheduler->jobs))
            drop(running_at(scheduler, count - 1), "the host is short of memory");
        warm_poll(scheduler->warm);
    }
    warm_poll(scheduler->warm);
    if (over)
        take_in(scheduler, over->owner);
}

void scheduler_run(const struct queue *queue)
{
    struct scheduler scheduler = {.queue = queue};
    struct jobs *jobs = &scheduler.jobs;
    for (;;) {
        bool are_waiting = scheduler.begun < queue->count && !interrupt_signal();
        if (close_one_that_is_over(&scheduler))
            continue;
        if (!scheduler.count && !are_waiting)
            break;
        bool is_shared = fill_all(&scheduler, NO_GUESSES);
        if (are_waiting && (!scheduler.count ||
                            (is_shared && scheduler.count < jobs->most &&
                             jobs_have_room(jobs, *scheduler.searches, scheduler.pool.count)))) {
            begin_next(&scheduler);
            continue;
        }
        if (!are_waiting)
            fill_all(&scheduler, jobs->is_by_default ? LEAST_CHANCE : LEAST_CHANCE_WITH_JOBS);
        await_a_trial(&scheduler);
    }
    while (scheduler.begun < queue->count)
        close_search(queue, queue->searches[scheduler.begun++]);
    warm_close(scheduler.warm);
    fingerprint_forget_outputs(queue->folder);
    free(jobs->cards);
}
