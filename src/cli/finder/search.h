/* The state of one `bsguard find`, which its parts share. */
#pragma once

#include "cli/finder/store.h"
#include "cli/trial/remote/launcher.h"

struct search {
    struct find_options options;
    struct store store;
    struct cards cards;
    struct launcher launcher;
    struct history history;
    struct plan plan;
    char *astray_log;  /* of the run that judging_went_astray kept out of the history; or NULL */
    uint64_t start_ns; /* on the clock of awake_now_ns */
    struct error why_fewer_jobs; /* than --jobs allows; or "" */

    /* Set when bsguard itself cannot go on: the exit code, and why. */
    int failure_code;
    struct error failure;
};

/* The trial whose failure set the answer or ended the search, or else the answer's; or NULL. */
static inline const struct record *search_deciding_record(const struct search *search)
{
    const struct plan *plan = &search->plan;
    const struct trial *trial = plan->bound ?: plan->trial;
    return trial ? history_record(&search->history, trial) : NULL;
}

/* The card on which the program last peaked; before any trial, the freest. */
static inline const struct card *search_card(const struct search *search)
{
    const struct card *card = search->cards.items;
    for (size_t i = 1; i < search->cards.count; i++)
        if (search->cards.items[i].limit_bytes > card->limit_bytes)
            card = &search->cards.items[i];
    for (EACH_RECORD(record, &search->history))
        if (*record->seen.device)
            card = cards_find(&search->cards, record->seen.device);
    return card;
}

/* The card that bound the answer, or on which nothing fitted. */
static inline const struct card *search_binding_card(const struct search *search)
{
    const struct record *record = search_deciding_record(search);
    const char *uuid = record ? observation_device(&record->seen) : "";
    return *uuid ? cards_find(&search->cards, uuid) : search_card(search);
}

static inline struct plan_options search_plan_options(const struct search *search)
{
    const struct find_options *options = &search->options;
    return (struct plan_options){
        .allowed = &options->allowed,
        .goal = options->goal,
        .limit_bytes = search_card(search)->trial_bytes,
        .prefer = options->prefer,
        .within_millionths = options->within.millionths,
        .patience = (unsigned)options->patience,
    };
}
