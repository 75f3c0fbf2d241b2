/* The trials that a search has run: all that was seen of each, and the planner's view of it. */
#pragma once

#include "cli/trace/census.h"
#include "cli/trial/observation.h"
#include "search/confirm.h"

/* How a program got through a size that it had no room for. */
enum adaptation {
    ADAPTED_NOT,
    ADAPTED_WENT_WITHOUT, /* it was refused, and did less */
    ADAPTED_KEPT_LESS,    /* it looked at what was free, and put less there */
    ADAPTED_ALWAYS,       /* it goes without the same request at every size, so that is its way */
};

struct record {
    struct order order;
    enum verdict verdict;
    struct error why;
    uint64_t adaptation; /* enum adaptation */
    uint64_t timeout_ns;
    char folder[64];        /* inside the output folder */
    bool is_warm, is_extra; /* as in struct trial */
    bool took_less;         /* cold, it needed a little less memory than it had warm */
    uint64_t elapsed_ns;
    uint64_t startup_ns; /* until it first used CUDA */
    uint64_t step_ns;    /* on the host's clock, for the time left; zero if unknown */
    struct observation seen;
    struct trial measured; /* history_add fills it in */
};

/* The run of the smallest size on a larger card, after nothing has fitted. */
struct need_run {
    struct record record;
    struct breakdown uses; /* all zero where no tensors were seen */
};

struct history {
    struct record *records;
    struct trial *trials; /* one for each record, as the planner sees it */
    size_t count, capacity;
    struct need_run *need; /* or NULL; the planner does not see it */
};

void history_add(struct history *history, const struct record *record);

/* Drops the first warm trial and all that came after it. */
void history_forget_warm(struct history *history);

/* Drops the warm trials of one size. */
void history_forget_warm_at(struct history *history, uint64_t batch);

/* Call it after changing the verdict of a record that is already there. */
void history_revise(struct history *history);

static inline struct trials history_trials(const struct history *history)
{
    return (struct trials){history->trials, history->count};
}

static inline const struct record *history_record(const struct history *history,
                                                  const struct trial *trial)
{
    return &history->records[trial - history->trials];
}

/* Whether it was refused what the limit allows, because others held it. A card of --sim has none.
 */
static inline bool history_was_disturbed(const struct record *record, bool simulated)
{
    return *record->seen.refusal.neighbour || (record->seen.driver_refusals && !simulated);
}

/* What goes in a `for` over the records. */
#define EACH_RECORD(name, history)                  \
    const struct record *name = (history)->records; \
    name < (history)->records + (history)->count;   \
    name++
