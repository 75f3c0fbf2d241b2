/* Drives a search to its end: starts the trials that it wants, and takes in what they show. */
#pragma once

#include "cli/finder/jobs.h"

/* Afterwards nothing runs. The plan is PLAN_RUN if we were interrupted or the search has failed. */
void loop_search(struct search *search, struct jobs jobs);

/* A failure is only a warning. */
void loop_save(const struct search *search);
