/* Runs searches to their ends, on one set of jobs and from one parent of warm trials. */
#pragma once

#include "cli/finder/loop.h"

struct crew {
    struct rig rig;
    struct loop loops[FIND_MOST_JOBS]; /* oldest first */
    size_t count;
    unsigned gone_cold; /* of the searches that ended last, how many in a row gave up warm trials */
};

/* Takes over `jobs`. The warm parent is made like `first`, and its log goes into `folder`. */
struct crew *crew_open(const struct search *first, struct jobs jobs, const char *folder);

/* Whether a job is free that none of its searches needs. */
bool crew_has_room(struct crew *crew);

void crew_add(struct crew *crew, struct search *search);

/* Takes out a search that is over; or else waits for a trial to end, and returns NULL. If no more
 * searches will be added, free jobs run sizes that a search may want later. It must have a search.
 */
struct search *crew_turn(struct crew *crew, bool is_last);

/* Once it has no search. */
void crew_close(struct crew *crew);
