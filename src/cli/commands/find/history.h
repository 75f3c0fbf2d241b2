/* The trials that a search has run: all that was seen of each, and the planner's view of it. */
#pragma once

#include "cli/trial/observation.h"
#include "search/confirm.h"

struct record {
    struct order order;
    enum verdict verdict;
    struct error why;
    char folder[64]; /* inside the output folder */
    struct observation seen;
    struct trial measured; /* history_add fills it in */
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
