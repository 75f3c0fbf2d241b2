/* Runs one trial of a search, here or through the launcher, up to what was seen of it. */
#pragma once

#include "cli/finder/jobs.h"
#include "cli/render/follower.h"
#include "cli/trial/pool.h"

/* Fills in the search's cards and their limits. False if its failure has been set. */
bool runner_probe(struct search *search);

/* For this search and those like it; NULL if their trials must start cold. */
struct warm *runner_open_warm(const struct search *search, const char *folder);

struct running {
    /* The caller zeroes it, sets these and the trial's order, and has the run prepared. */
    struct search *search;
    struct job_card *card;   /* the only one that it may use, or NULL */
    const char *why_dropped; /* or NULL while its outcome is wanted */

    struct trial trial;
    struct trial_run run;
    struct workspace space;
    struct env env;
    char *limit, *larger_card, *measures;
    bool is_resuming; /* `trial` then has what was seen of its first run */
    bool is_traced;   /* a run on a larger card is, for what its memory is used for */
    struct follower follower;
    uint64_t start_ns, next_read_ns;
};

/* False if the search's failure has been set. There is then nothing to finish. */
bool runner_start(struct running *running, struct pool *pool);

/* Call it after each turn of the pool. */
void runner_follow(struct running *running);

/* Once its run is over. True if it has been started again, on the checkpoint that it left. */
bool runner_resume(struct running *running, struct pool *pool);

/* Once that is over too: completes the trial, all but the verdict. False as above. */
bool runner_finish(struct running *running);
