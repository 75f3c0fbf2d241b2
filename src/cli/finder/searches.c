#include "cli/finder/searches.h"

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

struct finder {
    const struct searches *queue;
    size_t begun;
    struct search *searches[FIND_MOST_JOBS]; /* those that are open, oldest first */
    size_t count;
    struct jobs jobs;
    struct scheduler scheduler;
};

#define EACH_SEARCH(name, finder)                \
    struct search **name = (finder)->searches;   \
    name < (finder)->searches + (finder)->count; \
    name++

/* Oldest first. */
static struct running *running_at(const struct finder *finder, size_t index)
{
    return finder->scheduler.pool.runs[index]->owner;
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

static void drop_what_no_longer_matters(struct finder *finder, const struct search *search)
{
    for (size_t i = 0; i < finder->scheduler.pool.count; i++) {
        struct running *running = running_at(finder, i);
        if (running->trial.has_own_card && !finder->jobs.has_cards)
            drop(running, "it may not be on its own card");
        else if (running->search == search && search->result.code)
            drop(running, "the search cannot go on");
        else if (running->search == search &&
                 !next_matters(&search->evidence, &running->trial.order))
            drop(running, "its result no longer matters");
    }
}

static void start(struct finder *finder, struct search *search, struct order order)
{
    struct running *running = xcalloc(1, sizeof *running);
    *running = (struct running){search, jobs_take_card(&finder->jobs), .trial.order = order};
    scheduler_prepare(&finder->scheduler, &running->run, search->evidence.starts_cold);
    if (!runner_start(running, &finder->scheduler.pool)) {
        jobs_release(running->card, &running->run);
        free(running);
        drop_what_no_longer_matters(finder, search);
    }
}

static void fill(struct finder *finder, struct search *search, double least_chance)
{
    for (struct order order, orders[FIND_MOST_JOBS]; goes_on(search, &order);) {
        struct orders running = {orders, 0};
        for (size_t i = 0; i < finder->scheduler.pool.count; i++)
            if (running_at(finder, i)->search == search && !running_at(finder, i)->why_dropped)
                orders[running.count++] = running_at(finder, i)->trial.order;
        if (!next_beside(&search->evidence, running, least_chance, &order) ||
            !jobs_have_room(&finder->jobs, search))
            return;
        start(finder, search, order);
    }
}

/* Starts what each search waits for. False while one needs the machine to itself. */
static bool fill_all(struct finder *finder, double least_chance)
{
    struct order order;
    for (EACH_SEARCH(search, finder)) {
        if (goes_on(*search, &order) && review_wants_alone(&(*search)->evidence, &order)) {
            if (!finder->scheduler.pool.count)
                start(finder, *search, order);
            return false;
        }
    }
    for (EACH_SEARCH(search, finder))
        fill(finder, *search, least_chance);
    return true;
}

static void close_search(const struct searches *queue, struct search *search)
{
    search_close(search);
    if (queue->closed)
        queue->closed(queue->context, search);
}

/* The first search settles the jobs and the warm parents for all. */
static void begin_next(struct finder *finder)
{
    const struct searches *queue = finder->queue;
    struct search *search = queue->items[finder->begun++];
    bool is_first = !finder->scheduler.most;
    progress_clear();
    if (queue->open && !queue->open(queue->context, search)) {
        close_search(queue, search);
        return;
    }
    jobs_admit(&finder->jobs, search);
    progress_announce(search, &finder->jobs, is_first ? queue->folder : NULL);
    if (is_first)
        finder->scheduler.warm = runner_open_warm(search, queue->folder);
    if (!search->log.count)
        search_save(search);
    finder->searches[finder->count++] = search;
}

/* Returns whether there was one. */
static bool close_one_that_is_over(struct finder *finder)
{
    for (EACH_SEARCH(search, finder)) {
        bool is_over = !goes_on(*search, &(struct order){0});
        for (size_t i = 0; i < finder->scheduler.pool.count; i++)
            is_over &= running_at(finder, i)->search != *search;
        if (is_over) {
            close_search(finder->queue, *search);
            size_t after = (size_t)(finder->searches + --finder->count - search);
            memmove(search, search + 1, after * sizeof(void *));
            return true;
        }
    }
    return false;
}

static void take_in(void *context, struct trial_run *run)
{
    struct finder *finder = context;
    struct running *running = run->owner;
    struct search *search = running->search;
    struct jobs *jobs = &finder->jobs;
    if (runner_resume(running, &finder->scheduler.pool))
        return;
    progress_clear();
    bool is_whole = runner_finish(running) && !interrupt_signal();
    if (!jobs_release(running->card, &running->run) && jobs->has_cards) {
        jobs->has_cards = false;
        jobs_hold(jobs, search, 1, "the program chooses its card for itself");
        for (EACH_SEARCH(each, finder))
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
    if (*search->evidence.clash.message && finder->scheduler.most > 1)
        jobs_hold(jobs, search, 1, search->evidence.clash.message);
    drop_what_no_longer_matters(finder, search);
    free(running);
}

static void follow(void *context)
{
    const struct finder *finder = context;
    size_t count = finder->scheduler.pool.count;
    for (size_t i = 0; i < count; i++)
        runner_follow(running_at(finder, i));
    progress_show(running_at(finder, 0), count - 1);
}

static void give_way(void *context, struct trial_run *run)
{
    (void)context;
    drop(run->owner, "the host is short of memory");
}

static bool advance(void *context)
{
    struct finder *finder = context;
    const struct scheduler *scheduler = &finder->scheduler;
    for (;;) {
        bool are_waiting = finder->begun < finder->queue->count && !interrupt_signal();
        if (close_one_that_is_over(finder))
            continue;
        if (!finder->count && !are_waiting)
            return false;
        bool is_shared = fill_all(finder, NO_GUESSES);
        if (!are_waiting) {
            fill_all(finder, scheduler->is_by_default ? LEAST_CHANCE : LEAST_CHANCE_WITH_JOBS);
            return true;
        }
        if (finder->count && !(is_shared && finder->count < scheduler->most &&
                               jobs_have_room(&finder->jobs, *finder->searches)))
            return true;
        begin_next(finder);
    }
}

void searches_run(const struct searches *queue)
{
    struct finder finder = {.queue = queue, .jobs.scheduler = &finder.scheduler};
    scheduler_run(&finder.scheduler,
                  &(struct workload){advance, follow, give_way, take_in, &finder});
    while (finder.begun < queue->count)
        close_search(queue, queue->items[finder.begun++]);
    fingerprint_forget_outputs(queue->folder);
    free(finder.jobs.cards);
}
