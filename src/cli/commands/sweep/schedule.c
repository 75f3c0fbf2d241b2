#include "cli/commands/sweep/schedule.h"

#include "cli/base/output.h"
#include "cli/commands/sweep/row.h"
#include "cli/finder/crew.h"
#include "cli/finder/progress.h"
#include "cli/finder/setup.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>

/* A row in which nothing fitted has no curve to go by. */
#define MISFIT_DISTANCE 2

struct schedule {
    struct sweep *sweep;
    struct crew *crew; /* made like the first row that can begin */
    size_t waiting;
    size_t timed; /* rows that have ended, less those that were resumed */
    uint64_t start_ns;
};

static bool has_running_twin(const struct schedule *schedule, const struct sweep_row *row)
{
    for (EACH_ROW(other, schedule->sweep))
        if (other->status == ROW_UNFINISHED &&
            grid_distance(&schedule->sweep->grid, row->index, other->index) < GRID_OTHER_PROGRAM)
            return true;
    return false;
}

/* The same program on another card is the best start, so a row waits for that if others can go. */
static struct sweep_row *next_row(const struct schedule *schedule)
{
    struct sweep_row *first = NULL;
    for (EACH_ROW(row, schedule->sweep)) {
        if (row->status != ROW_WAITING)
            continue;
        if ((row->nearest && row->distance < GRID_OTHER_PROGRAM) ||
            !has_running_twin(schedule, row))
            return row;
        first = first ?: row;
    }
    return first;
}

static void offer_as_start(const struct sweep *sweep, const struct sweep_row *over)
{
    enum plan_state state = over->search->plan.state;
    if (state != PLAN_FOUND && state != PLAN_NOTHING_FITS)
        return;
    for (EACH_ROW(row, sweep)) {
        if (row->status != ROW_WAITING)
            continue;
        double distance = grid_distance(&sweep->grid, row->index, over->index) +
                          (state == PLAN_FOUND ? 0 : MISFIT_DISTANCE);
        if (!row->nearest || distance < row->distance) {
            row->nearest = over;
            row->distance = distance;
        }
    }
}

static void expect(const struct schedule *schedule)
{
    uint64_t spent_ns = awake_now_ns() - schedule->start_ns;
    progress_expect_beyond(!schedule->waiting ? 0
                           : schedule->timed  ? spent_ns / schedule->timed * schedule->waiting
                                              : UINT64_MAX);
}

static void end(struct schedule *schedule, struct sweep_row *row)
{
    const struct search *search = row->search;
    row_end(row);
    offer_as_start(schedule->sweep, row);
    schedule->timed += !search->options.resume;
    expect(schedule);
    const char *log = row->status == ROW_ERROR ? row->results.failed_log : NULL;
    if (row->status == ROW_FITS)
        search_note(search, "%s fits, with a peak of %s", search_name(search, row->batch).text,
                    size_text(row->peak_bytes).text);
    else if (row->status != ROW_UNFINISHED)
        search_note(search, "%s%s%s", row->results.failure.message, log ? "; see " : "", log ?: "");
}

/* On real cards, the first row settles for all which cards are used, and their limit. */
static void open_crew(struct schedule *schedule, struct search *first)
{
    struct sweep *sweep = schedule->sweep;
    struct jobs jobs = jobs_choose(first);
    if (!sweep->grid.cards.count) {
        free(sweep->cards->base.cards.items);
        sweep->cards->base.cards = cards_copy(&first->cards);
        setup_announce(first, &jobs, sweep->folder);
    }
    schedule->crew = crew_open(first, jobs, sweep->folder);
}

static void begin(struct schedule *schedule, struct sweep_row *row)
{
    struct sweep *sweep = schedule->sweep;
    char *title = row_title(sweep, row);
    progress_clear();
    output_note("row %zu of %zu: %s", row->index + 1, sweep->grid.row_count, title);
    free(title);
    schedule->waiting--;
    expect(schedule);
    if (!row_begin(sweep, row)) {
        end(schedule, row);
        return;
    }
    if (schedule->crew)
        jobs_admit(row->search, &schedule->crew->rig.jobs);
    else
        open_crew(schedule, row->search);
    if (sweep->grid.cards.count)
        setup_check_limit(row->search, search_card(row->search));
    crew_add(schedule->crew, row->search);
}

void schedule_run(struct sweep *sweep)
{
    struct schedule schedule = {sweep, .waiting = sweep->grid.row_count,
                                .start_ns = awake_now_ns()};
    for (;;) {
        while (schedule.waiting && !interrupt_signal() &&
               (!schedule.crew || crew_has_room(schedule.crew)))
            begin(&schedule, next_row(&schedule));
        if (!schedule.crew || !schedule.crew->count)
            break;
        const struct search *over = crew_turn(schedule.crew, !schedule.waiting);
        for (EACH_ROW(row, sweep))
            if (over && row->search == over)
                end(&schedule, row);
    }
    if (schedule.crew)
        crew_close(schedule.crew);
}
