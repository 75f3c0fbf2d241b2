/* The one result of a search, from which the table, the CSV, the page and the JSON are written. */
#pragma once

#include "cli/trace/census.h"
#include "cli/trial/observation.h"
#include "common/size.h"
#include "search/advice.h"
#include "search/cost.h"
#include "search/goal.h"

enum {
    RESULTS_MOST_REMARKS = 32
};

/* Each is a reason that the answer may not last. */
enum risk_kind {
    RISK_NO_TRAINING,
    RISK_RISING,
    RISK_UNEVEN,
    RISK_ADAPTS,
    RISK_RETRIES,
    RISK_NEIGHBOUR,
    RISK_UNMODELLED,
    RISK_GUESSED_VALUES,
    RISK_KINDS,
};

extern const char *const results_risk_names[RISK_KINDS];

struct risk {
    enum risk_kind kind;
    const char *message; /* one of the warnings */
    uint64_t batch;      /* one that allows for it, or zero */
};

/* The card that bound the answer. */
struct binding {
    const char *uuid, *name; /* NULL if no trial used a card */
    uint64_t ordinal;
    const struct holders_seen *holders;
    const char *neighbours; /* other programs there when the search began, or "" */
};

struct row {
    const struct trial *trial; /* as it was measured */
    const char *detail;        /* the reason for its verdict, with the program's words; or NULL */
    char *log;
    uint64_t refusals;
    double step_seconds;    /* zero if it was not timed */
    bool speed_is_estimate; /* its steps were detected */
    struct torch_seen torch;
    uint64_t elapsed_ns; /* zero if it was not saved */

    /* From results_complete. */
    bool is_answer;
    bool stands;               /* it speaks for its size */
    double samples_per_second; /* zero if there is no speed to show */
    const char *remark;        /* ours, or "" */
};

struct prediction {
    const char *card;
    uint64_t memory_bytes;
    uint64_t batch; /* zero if nothing would fit */
};

/* What the smallest size needs on each card, when nothing fits. */
struct need {
    uint64_t least_bytes; /* what it asked for before it failed */
    char *sim_command;    /* that would measure it; NULL on the simulator */

    /* From its run on a larger simulated card. */
    char *log;      /* NULL if there was none */
    uint64_t bytes; /* or zero, with the reason */
    struct error why_unknown;
    struct breakdown uses; /* all zero where no tensors were seen */
    char **cards;          /* those in the table that hold it, ending with NULL; or NULL */
    char **tight_cards;    /* those that do only if PyTorch's cache can shrink */
};

struct results {
    const char *searched; /* as in struct find_options */
    bool is_curved;       /* that is not the batch, so there are no samples to count or price */
    char *const *command; /* as the user typed it, ending with NULL */
    const char *device;   /* the card's name, or NULL */
    const char *output_dir;
    bool simulated;
    uint64_t limit_bytes;   /* before the headroom is taken off */
    struct amount headroom; /* also kept back in the predictions for other cards */
    const struct batch_set *allowed;
    enum goal goal;
    struct trials trials;   /* as the planner saw them */
    struct row *rows;       /* one for each of those */
    struct plan plan;       /* the last one; any state, PLAN_RUN meaning "interrupted" */
    struct error failure;   /* why there is no answer, or "" */
    const char *failed_log; /* of the trial whose output shows that; or NULL */
    struct need need;

    /* Both end with NULL. */
    char *warnings[RESULTS_MOST_REMARKS + 1], *notes[RESULTS_MOST_REMARKS + 1];
    struct risk risks[RISK_KINDS];
    size_t risk_count;
    bool is_withheld; /* by --strict */
    struct binding binding;
    struct advice advice; /* this and the next are all zero without an answer */
    uint64_t processes, confirmed_steps;
    uint64_t limit_step; /* where rising memory would reach the limit, or zero */

    /* From results_complete. */
    struct row *by_size;   /* a sorted copy of the rows */
    uint64_t usable_bytes; /* the limit less the headroom */
    bool timed;            /* some row has a speed */
    bool speed_estimated;
    struct cost cost;
    struct prediction *predictions;
    size_t prediction_count;
};

struct sentence {
    char text[256];
};

/* A repeat is dropped. So is a second risk of a kind; each risk is a warning too. */
#define RESULTS_PRINTF(first) __attribute__((format(printf, first, (first) + 1)))
RESULTS_PRINTF(2) void results_note(struct results *results, const char *format, ...);
RESULTS_PRINTF(2) void results_warn(struct results *results, const char *format, ...);
RESULTS_PRINTF(3)
struct risk *results_risk(struct results *results, enum risk_kind kind, const char *format, ...);

/* "rising, uneven" */
struct sentence results_risks_text(const struct results *results);

void results_complete(struct results *results);
void results_free(struct results *results);

struct short_text results_rate_text(double speed);            /* "1234.5", or "-" */
struct short_text results_spread_text(const struct row *row); /* "2.1%", or "-" */
const char *results_failure_text(const struct row *row);      /* "" for a pass */

/* Sentences on the need, which the caller frees. */
struct need_lines {
    char *text[3];
    size_t count;
};

struct need_lines results_need_lines(const struct need *need);
bool results_need_has_uses(const struct need *need);

/* Both need a known cost. */
struct sentence results_cost_text(const struct results *results);
struct sentence results_prediction_text(const struct results *results);

extern const char results_estimated_text[];
extern const char results_simulated_text[];
