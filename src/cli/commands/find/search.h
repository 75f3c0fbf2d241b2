/* The state of one `bsguard find`, which its parts share. */
#pragma once

#include "cli/commands/find/store.h"
#include "cli/trial/remote/launcher.h"

struct search {
    struct find_options options;
    struct store store;
    struct cards cards;
    struct launcher launcher;
    struct history history;
    struct plan plan;

    /* Set when bsguard itself cannot go on: the exit code, and why. */
    int failure_code;
    struct error failure;
};

/* The card on which the program has been seen to peak; before any trial, the first. */
static inline const struct card *search_card(const struct search *search)
{
    const char *uuid = "";
    for (size_t i = 0; i < search->history.count; i++)
        if (*search->history.records[i].seen.device)
            uuid = search->history.records[i].seen.device;
    return cards_find(&search->cards, uuid);
}
