/* Runs one trial of a search from start to verdict, here or through the launcher. */
#pragma once

#include "cli/finder/search.h"
#include "cli/render/follower.h"
#include "cli/trial/pool.h"

/* Fills in the search's cards. Returns as launcher_probe does. */
int runner_probe(struct search *search, struct error *error);

/* What every trial of the search is asked, with its placeholders still in it. */
struct request runner_request(const struct search *search);

struct attempt {
    /* The caller zeroes it and sets these, and the record's order. */
    const struct card *card; /* the only one that it may use, or NULL */
    const char *visible;     /* what names that card in CUDA_VISIBLE_DEVICES */
    bool is_on_larger_card;  /* as need_order asks */
    struct record record;
    struct trial_run run; /* only `warm`, `is_weighed` and `owner` */

    struct workspace space;
    struct env env;
    char *limit, *larger_card;
    struct follower *follower; /* of a run on a larger card */
    uint64_t next_read_ns;
    uint64_t first_step_ns, first_steps;
};

/* False if the search's failure has been set. There is then nothing to finish. */
bool runner_start(struct search *search, struct attempt *attempt, struct pool *pool);

/* Call it after each turn of the pool, to time the trial's phases. */
void runner_follow(struct attempt *attempt);

/* Once its run is over: completes the record, all but the verdict. False as above. */
bool runner_finish(struct search *search, struct attempt *attempt);

/* After runner_finish, or a start that failed. */
void runner_forget_trace(struct attempt *attempt);
