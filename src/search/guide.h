/* Stands in for the small first trial that a hinted search skips, so that one pass gives a line. */
#pragma once

#include "search/bend.h"
#include "search/goal.h"

/* The bytes for each unit of load that these trials show, or zero. */
double guide_slope(struct trials trials, struct bend bend);

/* The same if all that a pass held above its floor grows with the size, or zero. */
double guide_floor_slope(const struct trial *passed, struct bend bend);

/* A made-up pass, well below the real ones. It has no peak if they give a line of their own, or if
 * there is nothing to make it from. */
struct trial guide_below(const struct plan_options *options, struct trials trials,
                         struct bend bend);
