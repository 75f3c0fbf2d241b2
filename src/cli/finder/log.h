/* The trials that a search has run to a verdict, in order. Nothing in it is changed or taken out.
 */
#pragma once

#include "cli/trace/census.h"
#include "cli/trial/observation.h"
#include "search/confirm.h"

/* How a program got through a size that it had no room for. */
enum adaptation {
    ADAPTED_NOT,
    ADAPTED_WENT_WITHOUT, /* it was refused, and did less */
    ADAPTED_KEPT_LESS,    /* it looked at what was free, and put less there */
    ADAPTED_ALWAYS,       /* it goes without the same request at every size, so that is its way */
};

struct trial {
    struct order order;
    uint64_t session, revision; /* as in struct terms, like the next */
    bool has_own_card;
    bool is_warm, had_company;
    bool is_settled; /* saved by a release with no miniature and no remedies, whose answer stands */
    uint64_t timeout_ns, elapsed_ns;
    char folder[64]; /* inside the output folder */
    struct observation seen;
    struct breakdown uses; /* on a larger card; all zero where no tensors were seen */

    enum verdict verdict;
    struct error why;
    uint64_t adaptation; /* enum adaptation */
};

/* All zero is empty. */
struct trial_log {
    struct trial *trials;
    size_t count, capacity;
};

void log_append(struct trial_log *log, const struct trial *trial);

/* The trial as the planner sees it. */
struct sample trial_sample(const struct trial *trial);

/* Of its output, in a search's `folder`. The caller frees it. */
char *trial_log_path(const char *folder, const struct trial *trial);

/* Whether it was refused what the limit allows, because others held it. --sim has no others. */
static inline bool trial_was_disturbed(const struct trial *trial, bool simulated)
{
    return *trial->seen.refusal.neighbour || (trial->seen.driver_refusals && !simulated);
}

/* What goes in a `for` over those of a log, or of the evidence. */
#define EACH_TRIAL(name, list)                 \
    const struct trial *name = (list)->trials; \
    name < (list)->trials + (list)->count;     \
    name++
