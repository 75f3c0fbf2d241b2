/* The output folder: each trial's log, and the saved search that --resume continues. */
#pragma once

#include "cli/finder/history.h"
#include "cli/finder/options.h"
#include "cli/trial/cards.h"

struct store {
    char *folder;     /* absolute */
    json_t *identity; /* what must stay the same for saved trials to count */
    json_t *saved;    /* with --resume */
    bool made;        /* by us, under a name of our own */
    struct store_state {
        bool has_own_cards;    /* under --jobs, each trial sees one real card */
        struct error why_cold; /* the note that warm trials were given up, or "" */
    } state;
};

/* Makes or opens the folder and locks it. With --resume it refuses a different command. */
int store_open(struct store *store, const struct find_options *options, struct error *error);

/* Refuses other cards or another limit, and loads the trials whose sizes are still allowed, but
 * for those that a neighbour or a shorter timeout cut short. A default limit becomes the saved one,
 * since free memory is never quite the same twice. */
int store_resume(const struct store *store, const struct find_options *options, struct cards *cards,
                 struct history *history, struct error *error);

int store_save(const struct store *store, const struct cards *cards, const struct history *history,
               struct error *error);
