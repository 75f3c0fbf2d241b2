/* The state of one search, which its parts share. */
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
    char *astray_log; /* of the run that judging_went_astray kept out of the history; or NULL */
    char label[32];   /* in front of its messages, if it is one of several: "row 3: " */
    const struct search *neighbour; /* a like search that has ended, to start from; or NULL */
    bool has_twin;                  /* the neighbour differs in its card alone */
    struct error why_fewer_jobs;    /* than --jobs allows; or "" */

    /* Set when bsguard itself cannot go on: the exit code, and why. */
    int failure_code;
    struct error failure;
};

/* "batch 8" or "seq 512", or words that do without a size if none is searched. */
struct size_name {
    char text[POINT_NAME_MAX + 24];
};

struct size_name search_name(const struct search *search, uint64_t size);

/* The same, to begin a sentence. */
struct size_name search_subject(const struct search *search, uint64_t size);

/* As output_note, after the label. */
__attribute__((format(printf, 2, 3))) void search_note(const struct search *search,
                                                       const char *format, ...);

struct plan_options search_plan_options(const struct search *search);

/* The caller frees it. */
char *search_log_path(const struct search *search, const struct record *record);

/* A failure is only a warning. */
void search_save(const struct search *search);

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
