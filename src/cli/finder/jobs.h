/* How many trials may run side by side, and on which cards. */
#pragma once

#include "cli/finder/search.h"
#include "cli/trial/scheduler.h"

struct job_card {
    char uuid[sizeof((struct card *)0)->uuid];
    char visible[64]; /* its entry for CUDA_VISIBLE_DEVICES */
    bool is_taken;
};

/* All but the scheduler is zero until a search is admitted. */
struct jobs {
    struct scheduler *scheduler;
    bool has_cards;         /* each trial gets a real one to itself */
    struct job_card *cards; /* one for each job */
};

/* The first search settles the jobs, and gives its cards one limit. Later ones keep to that. */
void jobs_admit(struct jobs *jobs, struct search *search);

/* As scheduler_has_room, with a note in the search's result if its jobs are held. */
bool jobs_have_room(struct jobs *jobs, struct search *search);

/* For a trial that is about to start; NULL unless each has its own. */
struct job_card *jobs_take_card(struct jobs *jobs);

/* For a trial that is over. False if it has not kept to its card. */
bool jobs_release(struct job_card *card, const struct trial_run *run);

/* From now on, no more than `most`. */
void jobs_hold(struct jobs *jobs, struct search *search, size_t most, const char *why);
