/* --jobs: how many trials may run side by side, and on which cards. */
#pragma once

#include "cli/finder/search.h"

struct jobs {
    size_t most;
    /* On real cards, the one for each job; otherwise NULL. */
    struct job_card {
        const struct card *card;
        char visible[64]; /* its entry for CUDA_VISIBLE_DEVICES */
    } * cards;
    uint64_t host_bytes;  /* available while no trial runs */
    uint64_t trial_bytes; /* the most host memory that any trial has held */
};

/* Chooses the cards, gives them one limit, and notes in the store whether trials have their own. */
struct jobs jobs_choose(struct search *search);

/* For a search that joins others on their jobs. */
void jobs_admit(struct search *search, const struct jobs *jobs);

/* Whether the host has room for one more trial beside `running` of them. */
bool jobs_have_room(struct search *search, struct jobs *jobs, size_t running);

/* Whether the trials that run have all but used up the host's memory. */
bool jobs_are_crowded(const struct jobs *jobs);

/* From now on, one at a time. */
void jobs_go_alone(struct search *search, struct jobs *jobs, const char *why);

/* The same, for a program that will not keep to the card that it is given. */
void jobs_give_up_cards(struct search *search, struct jobs *jobs);
