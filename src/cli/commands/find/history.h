/* The trials that a search has run, and what follows from them: which to run next, and how. */
#pragma once

#include "cli/commands/find/options.h"
#include "cli/trial/observation.h"

/* How a trial is run. */
struct order {
    uint64_t batch;
    uint64_t steps; /* after the skipped ones; zero lets it finish */
    uint64_t read_byte;
    bool confirming;
};

struct record {
    struct order order;
    enum verdict verdict;
    struct error why;
    char folder[64]; /* inside the output folder */
    struct observation seen;
};

struct history {
    struct record *records;
    struct trial *trials; /* one for each record, as the planner sees it */
    size_t count, capacity;
};

void history_add(struct history *history, const struct record *record);

static inline struct trials history_trials(const struct history *history)
{
    return (struct trials){history->trials, history->count};
}

static inline const struct record *history_record(const struct history *history,
                                                  const struct trial *trial)
{
    return &history->records[trial - history->trials];
}

bool history_showed_steps_below(const struct history *history, uint64_t batch);

/* The trusted pass of this size with `read_byte`, if there is one. */
const struct record *history_pass(const struct history *history, uint64_t batch,
                                  uint64_t read_byte);

/* Turns a plan into the next trial: a new size, or a confirming run. False if there is none. */
bool history_next(const struct history *history, const struct find_options *options,
                  const struct plan *plan, struct order *order);
