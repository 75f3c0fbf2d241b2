/* Outcomes that are not believed until the size has been run again, because the way in which the
 * trial was run may be to blame: warm, beside other trials, or beside another program. */
#pragma once

#include "cli/finder/search.h"

/* All zero is empty. */
struct doubts {
    struct doubt *items;
    size_t count, capacity;
};

/* Whether a trial with a verdict must be run again. If so, `note` says why. */
bool doubts_raise(struct doubts *doubts, const struct search *search, const struct record *record,
                  bool had_company, struct error *note);

/* Whether this trial's next run must be cold and alone. */
bool doubts_want_plain_run(const struct doubts *doubts, const struct order *order);

enum blame {
    BLAME_NOTHING,
    BLAME_WARMTH,
    BLAME_COMPANY,
};

/* For a trial that is believed: what made an earlier run of it end otherwise, and how. */
enum blame doubts_settle(struct doubts *doubts, const struct search *search,
                         const struct record *record, struct error *how);
