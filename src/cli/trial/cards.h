/* The devices that a search may use: what each has free, and the limit that trials get on it. */
#pragma once

#include "cli/base/fields.h"
#include "cli/job/job.h"
#include "cli/job/usage.h"
#include "cli/process/ask.h"

struct card {
    char uuid[41], name[96];
    uint64_t ordinal;
    uint64_t real_bytes;              /* the whole card */
    uint64_t total_bytes, free_bytes; /* within the limits and quotas that we inherited */
    uint64_t limit_bytes;             /* the search's */
    bool limit_is_default;
    uint64_t trial_bytes; /* the limit less the headroom */
    char neighbours[200]; /* when probed: "process 123 (python, 14.6 GiB) and 2 more", or "" */
};

struct cards {
    struct card *items;
    size_t count, capacity;
};

/* What cards_probe returns, besides 0 and -1, when the driver gave no answer. The error is set. */
enum {
    CARDS_NO_DRIVER = -2
};

/* Adds this node's devices, as a program with `env` would see them. */
int cards_probe(struct cards *cards, const struct guard_options *guard, char *const *env,
                struct error *error);

/* Of a device that is already there, the lower free memory is kept, with its neighbours. */
void cards_add(struct cards *cards, const struct card *card);

struct cards cards_copy(const struct cards *cards);

/* Sets each card's `limit_bytes` from `limit`, or else to what it has free. */
void cards_choose_limits(struct cards *cards, const struct limit *limit);

/* Sets `trial_bytes`. Fails if nothing is left on any card. */
int cards_keep_back(struct cards *cards, struct amount headroom, struct error *error);

/* The trials' limit, as BSGUARD_LIMIT takes it. The caller frees it. */
char *cards_limit_text(const struct cards *cards);

/* The card with this UUID, or else the first. */
const struct card *cards_find(const struct cards *cards, const char *uuid);

/* All zero at first. */
struct memory_wait {
    bool is_missing; /* the outcome: it did not come back in time */
    bool is_asking;
    struct cards_probe {
        struct job job;
        struct ask ask;
    } asking;
    uint64_t next_ns, end_ns;
};

/* Never blocks. True once the devices in `used` have room for a trial again, or time is up. */
bool cards_poll_memory(struct memory_wait *wait, const struct cards *cards,
                       const struct usage *used, const struct guard_options *guard,
                       char *const *env);

json_t *cards_pack(const struct cards *cards);
int cards_unpack(struct cards *cards, const json_t *list, struct error *error);
