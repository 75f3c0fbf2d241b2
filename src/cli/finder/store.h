/* The output folder: each trial's log, and the saved search that --resume continues. */
#pragma once

#include "cli/finder/history.h"
#include "cli/finder/options.h"
#include "cli/trial/cards.h"

#define STORE_FILE "search.json"

struct store {
    char *folder; /* absolute */
    json_t *identity;
    json_t *saved; /* with --resume */
    int lock_fd;
    struct store_state {
        uint64_t near;         /* as in struct plan_options */
        bool has_own_cards;    /* under --jobs, each trial sees one real card */
        struct error why_cold; /* the note that warm trials were given up, or "" */
    } state;
};

/* Makes or opens the folder and locks it. With --resume it refuses a different command. */
int store_open(struct store *store, const struct find_options *options, struct error *error);

/* Lets go of the lock, after which nothing may be saved. */
void store_close(struct store *store);

/* Makes or opens the folder that the options name, and locks it for as long as `*lock_fd` is open.
 * With no name it makes one for `purpose`. */
char *store_take_folder(const struct find_options *options, const char *purpose, int *lock_fd,
                        struct error *error);

/* What must stay the same for saved trials to count. */
json_t *store_identity(const struct find_options *options);

/* Adds an entry to one, and frees `text`. */
void store_describe(json_t *identity, const char *name, char *text);

/* Names the first difference from the identity in a saved document. */
int store_check_identity(json_t *identity, const json_t *saved, struct error *error);

/* Refuses other cards or another limit, and loads the trials whose sizes are still allowed, but
 * for those that a neighbour or a shorter timeout cut short. A default limit becomes the saved one,
 * since free memory is never quite the same twice. */
int store_resume(const struct store *store, const struct find_options *options, struct cards *cards,
                 struct history *history, struct error *error);

int store_save(const struct store *store, const struct cards *cards, const struct history *history,
               struct error *error);
