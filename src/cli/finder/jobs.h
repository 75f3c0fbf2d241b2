/* How many trials may run side by side, and on which cards. */
#pragma once

#include "cli/finder/search.h"

struct job_card {
    char uuid[sizeof((struct card *)0)->uuid];
    char visible[64]; /* its entry for CUDA_VISIBLE_DEVICES */
    bool is_taken;
};

/* All zero until a search is admitted. */
struct jobs {
    size_t most;
    bool is_by_default;     /* `most` counts processors, of which each process takes one */
    bool has_cards;         /* each trial gets a real one to itself */
    struct job_card *cards; /* one for each job */
    uint64_t host_bytes;    /* available while no trial runs */
    uint64_t trial_bytes, trial_processes; /* the most that any trial has had on the host */
    uint64_t looked_ns;
};

/* The first search settles the jobs, and gives its cards one limit. Later ones keep to that. */
void jobs_admit(struct jobs *jobs, struct search *search);

/* Whether the host has room for one more trial beside `running` of them. */
bool jobs_have_room(struct jobs *jobs, struct search *search, size_t running);

/* Whether the trials that run have all but used up the host's memory. It looks now and then. */
bool jobs_are_crowded(struct jobs *jobs);

/* For a trial that is about to start; NULL unless each has its own. */
struct job_card *jobs_take_card(struct jobs *jobs);

/* Learns from a trial that is over. False if it has not kept to its card. */
bool jobs_release(struct jobs *jobs, struct job_card *card, const struct trial_run *run);

/* From now on, no more than `most`. */
void jobs_hold(struct jobs *jobs, struct search *search, size_t most, const char *why);
